package cli_test

import (
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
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

// expectRefusal wants revoke to write nothing, and to end in an error with all the parts.
func (in incident) expectRefusal(parts ...string) {
	in.t.Helper()
	in.expectNoWrite(func() {
		_, gone, err := in.revoke(nil, cli.Revocation{})
		in.expectLines(fmt.Sprint(gone, err), 1, append(parts, "false")...)
	})
}

func TestRevokeWarnsOfAValueThatNobodyHasTried(t *testing.T) {
	const warning = "warning: no live-pinned workload has run well on the current value of secret/db"
	in := newLeakIncident(t)
	in.Set("db", "a", fresh)
	written := in.Now().Format(time.RFC3339)
	in.expectLines(in.expectRevoke(true, dryRun, cli.Revocation{}), 1, warning, "first run `kubectl keyturn wait -n apps secret/db`")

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
	in.expectLines(out, 1, "warning: no live-pinned workload")
	in.expectLines(out, 0, "first run")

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
	in.expectRefusal("Deployment/api failed on the current value of secret/db", "CrashLoopBackOff", "--keep-current")
	in.expectReached("bad", "api")

	// The database has caught up with it.
	in.crashOn("none")
	in.expectRevoke(true, nil, cli.Revocation{KeepCurrent: true})
	in.expectReady("web", "db/a", "bad bad")
}

func TestRevokeRefusesAHaltedValueThatWasUndone(t *testing.T) {
	in := newLeakIncident(t)
	in.halt()
	in.must(nil, in.undo(""))
	in.pass(time.Minute)
	in.expectRefusal("Deployment/api failed on the current value of secret/db")
}

// The refusal of a value that is over a day old would advise --keep-current.
func TestRevokeTellsOfAHaltBeforeAnyOtherDoubt(t *testing.T) {
	in := newLeakIncident(t)
	in.halt()
	in.pass(25 * time.Hour)
	in.expectRefusal("Deployment/api failed on the current value of secret/db")
}

func TestRevokeRefusesAValueThatFailedOnlyBesideAnother(t *testing.T) {
	in := newTokenIncident(t)
	in.Set("db", "a", leaked)
	in.add("Deployment/api", 2, "keyturn.dev/on-failure: halt", "db", "token")
	in.add("StatefulSet/store", 1, "", "db")
	in.Set("token", "t", "1")
	in.pass(20 * time.Second)
	in.Set("db", "a", "bad")
	in.pass(10 * time.Minute)
	in.expectRefusal("Deployment/api failed on the current value of secret/db, together with that of secret/token")
}

// newBadTokenIncident has halted on a good password and a bad token, which changed together.
func newBadTokenIncident(t *testing.T) incident {
	in := newTokenIncident(t)
	in.Set("db", "a", leaked)
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("StatefulSet/store", 1, "", "db", "token")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.Set("db", "a", fresh)
	in.Set("token", "t", "bad")
	in.pass(2 * time.Minute)
	return in
}

func TestRevokeLeavesAHaltedTokenBehind(t *testing.T) {
	in := newBadTokenIncident(t)
	in.expectRevoke(true, nil, cli.Revocation{KeepCurrent: true})
	in.pass(24 * time.Hour)
	in.expectReady("store", "token/t", "0")
	in.expectReady("store", "db/a", fresh)
	in.expectLiveWait(true, time.Minute)
}

func TestTheAdviceAboutAFailedTokenWorksDuringAPause(t *testing.T) {
	for _, bad := range []string{"db/a", "token/t"} {
		t.Run(bad, func(t *testing.T) {
			in := newTokenIncident(t)
			in.Set("db", "a", leaked)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			in.also(fake.Crashing, holding(bad, "1"))
			in.Set("db", "a", "1")
			in.Set("token", "t", "1")
			in.pass(2 * time.Minute)
			in.Annotate("Namespace/apps", "paused", "true")
			in.Set("db", "a", fresh)
			in.expectRefusal("`kubectl keyturn sync -n apps deployment/api --force --ignore-pause`")
			out, err := in.run(func(s *cli.Session) { s.Ops.Roll.Force, s.Ops.Roll.IgnorePause = true, true }, func(s cli.Session) error {
				return s.Sync(t.Context(), []cluster.Key{{Group: "apps", Kind: "Deployment", Name: "api"}})
			})
			if (err != nil) != (bad == "token/t") {
				t.Fatalf("sync ended in %v:\n%s", err, out)
			}
			in.expectRevoke(true, nil, cli.Revocation{})
			in.expectReady("store", "db/a", fresh)
			in.expectReady("api", "db/a", fresh+" "+fresh)
		})
	}
}

func TestRevokeDoesNotTakeAlongATokenThatAReaderHasFailedOn(t *testing.T) {
	const third = "hunter-third"
	for name, test := range map[string]struct {
		mend  func(incident)
		token string
	}{
		"the two are tried apart": {func(in incident) { in.expectLiveWait(true, 10*time.Minute) }, "0"},
		"the token is corrected":  {func(in incident) { in.Set("token", "t", "1") }, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newBadTokenIncident(t)
			in.expectRefusal("secret/db, together with that of secret/token")
			in.Set("db", "a", third) // That ends the halt of both.
			in.expectRefusal("Deployment/api failed on the current value of secret/token", "either may be at fault")
			test.mend(in)
			in.expectRevoke(true, nil, cli.Revocation{})
			in.pass(24 * time.Hour)
			in.expectReady("store", "db/a", third)
			in.expectReady("store", "token/t", test.token)
		})
	}
}

func TestRevokeWaitsThroughABriefCrash(t *testing.T) {
	in := newLeakIncident(t)
	valid := in.Now().Add(20 * time.Second)
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == fresh && in.Now().Before(valid) })
	in.Set("db", "a", fresh)
	in.expectRevoke(true, nil, cli.Revocation{})
}
