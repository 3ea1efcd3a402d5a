package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func newLeakIncident(t *testing.T) incident {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	return in
}

func TestRevokeWarnsOfAValueThatNobodyHasTried(t *testing.T) {
	const warning = "warning: no live-pinned workload has run well on the current value of secret/db"
	in := newLeakIncident(t)
	in.Set("db", "a", fresh)
	written := in.Now().Format(time.RFC3339)
	in.expectLines(in.expectRevoke(true, dryRun, cli.Revocation{}), 1, warning, "kubectl keyturn wait -n apps secret/db")

	in.pass(5 * time.Minute)
	out := in.expectRevoke(true, nil, cli.Revocation{})
	in.expectLines(out, 0, warning)
	in.expectLines(out, 1, "is nowhere in namespace apps", "The value written at "+written+" is still in use")
}

func TestRevokeSaysThatItsRollsHaveFailed(t *testing.T) {
	in := newLeakIncident(t)
	in.Set("db", "a", "bad")
	out := in.expectRevoke(false, nil, cli.Revocation{})
	in.expectLines(out, 2, "Pod/api-", "the roll of Deployment/api failed", "CrashLoopBackOff", "Write a value that works")
	in.expectLines(out, 0, "is replacing its pods")

	history := in.must(nil, func(s cli.Session) error { return s.History(t.Context(), cli.Subject{Object: db}, cli.Table) })
	in.expectLines(history, 2, "rotation", "operator")
}

func TestRevokeWaitsForADeployThatMendsAFailedRoll(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked)
	in.add("Deployment/api", 2, "", "db")
	in.also(fake.NoImage, func(s fake.Start) bool { return s.Values["db/a"] == fresh && in.runs("")(s) })
	in.Set("db", "a", fresh)
	in.pass(time.Hour)
	in.also(fake.Stalled, func(s fake.Start) bool { return in.runs("v2")(s) && in.age(s) < 20*time.Second })
	in.ship("Deployment/api", "v2")
	in.expectRevoke(true, nil, cli.Revocation{})
}

func TestRevokeRefusesAValueThatAReaderHasFailedOn(t *testing.T) {
	in := newLeakIncident(t)
	in.halt()
	in.expectNoWrite(func() {
		_, gone, err := in.revoke(nil, cli.Revocation{})
		in.expectLines(fmt.Sprint(gone, err), 1, "false", "Deployment/api failed on the current value of secret/db", "CrashLoopBackOff", "--keep-current")
	})
	in.expectReached("bad", "api")

	// The database has caught up with it.
	in.crashOn("none")
	in.expectRevoke(true, nil, cli.Revocation{KeepCurrent: true})
	in.expectReady("web", "db/a", "bad bad")
}

func TestWaitSitsOutAHaltOnlyIfARetryComesInTime(t *testing.T) {
	for timeout, sitsOut := range map[time.Duration]bool{10 * time.Minute: false, 20 * time.Minute: true} {
		t.Run(timeout.String(), func(t *testing.T) {
			in := newLeakIncident(t)
			in.halt()
			start := in.Now()
			out := in.must(nil, func(s cli.Session) error {
				gone, err := s.Wait(t.Context(), db, timeout, cli.Table)
				if gone {
					t.Error("wait says that the old value is gone")
				}
				return err
			})
			if took := in.Now().Sub(start); took >= timeout != sitsOut {
				t.Errorf("it took %s", took)
			}
			if strings.Contains(out, "halted: Deployment/api failed") != sitsOut {
				t.Errorf("a note while it waits should be there: %t\n%s", sitsOut, out)
			}
			in.expectLines(out, 1, "The rotation is Halted, since Deployment/api failed on the current value", "CrashLoopBackOff")
		})
	}
}
