package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

// controllerClock lets the controller run while a command sleeps.
type controllerClock struct{ in incident }

func (c controllerClock) Now() time.Time        { return c.in.Now() }
func (c controllerClock) Sleep(d time.Duration) { c.in.pass(d) }

func (in incident) besideController(s *cli.Session) { s.Ops.Clock = controllerClock{in} }

// expectLiveWait runs wait for db beside the controller.
func (in incident) expectLiveWait(want bool, timeout time.Duration) string {
	in.t.Helper()
	var gone bool
	out := in.must(in.besideController, func(s cli.Session) (err error) {
		gone, err = s.Wait(in.t.Context(), db, timeout, cli.Table)
		return err
	})
	if gone != want {
		in.t.Fatalf("wait says %t, want %t:\n%s", gone, want, out)
	}
	return out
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

func TestWaitTellsOfAHaltThatWasUndone(t *testing.T) {
	in := newLeakIncident(t)
	in.halt()
	in.must(nil, in.undo(""))
	in.pass(time.Minute)
	in.expectLines(in.expectLiveWait(false, 5*time.Minute), 1, "The rotation is Halted")
}

func TestWaitSitsOutAHaltOfPodsThatMayYetTurnReady(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "keyturn.dev/on-failure: halt", "db")
	in.add("Deployment/web", 2, "", "db")
	valid := in.Now().Add(time.Minute)
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == fresh && in.Now().Before(valid) })
	in.Set("db", "a", fresh)
	in.expectLines(in.expectLiveWait(true, 10*time.Minute), 1, "halted: Deployment/api failed")
	in.expectReady("web", "db/a", fresh+" "+fresh)
}

func TestWaitSitsOutAHaltOfAWorkloadThatIsDown(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.add("StatefulSet/web", 1, "", "db")
	// The database switches a minute after the Secret.
	switched := in.Now().Add(time.Minute)
	in.also(fake.Crashing, func(s fake.Start) bool {
		return s.Workload == "api" && (s.Values["db/a"] == fresh) == in.Now().Before(switched)
	})
	in.Set("db", "a", fresh)
	in.tick(2*time.Minute, 10*time.Second)
	in.expectLines(in.expectLiveWait(true, 30*time.Minute), 1, "halted: StatefulSet/api failed")
	in.expectReady("web", "db/a", fresh)
}

func TestWaitFailsIfTheOnlyReaderCrashesOnTheCurrentValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked)
	in.add("StatefulSet/api", 1, "keyturn.dev/on-failure: halt", "db")
	in.halt()
	in.expectLines(in.expectLiveWait(false, 5*time.Minute), 1, "No running pod holds", "Halted, since StatefulSet/api failed on the current value")

	var report struct {
		Gone   bool
		Halted string
	}
	clustertest.Must(t, json.Unmarshal([]byte(in.must(func(s *cli.Session) { s.Err = t.Output() }, func(s cli.Session) error {
		_, err := s.Wait(t.Context(), db, 0, cli.JSON)
		return err
	})), &report))
	in.expectLines(fmt.Sprint(report), 1, "false", "StatefulSet/api failed")

	// To revoke, all that counts is where the old value is.
	out := in.expectRevoke(false, nil, cli.Revocation{})
	in.expectLines(out, 1, "remains")
	in.expectLines(out, 1, "remains", "kept by template: ControllerRevision/")
}

func TestWaitPassesAFollowedSecretThatWorksBesideAHaltedToken(t *testing.T) {
	in := newTokenIncident(t)
	in.Annotate("Namespace/apps", "live-pin", "token")
	in.add("Deployment/api", 2, "keyturn.dev/follow: db", "db", "token")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.Set("db", "a", fresh)
	in.Set("token", "t", "bad")
	in.pass(3 * time.Hour)
	in.evict("api")
	in.pass(time.Hour)
	in.expectLiveWait(true, time.Minute)
}

func TestWaitPassesAFollowerThatADeployHasMended(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Annotate("Namespace/apps", "live-pin", "other")
	in.add("Deployment/api", 2, "keyturn.dev/follow: db, keyturn.dev/on-failure: halt", "db")
	mend := in.also(fake.Crashing, holding("db/a", fresh))
	in.Set("db", "a", fresh)
	in.pass(2 * time.Minute)
	in.Undo("Deployment/api")
	in.pass(time.Minute)
	mend()
	in.Redeploy("Deployment/api")
	in.pass(time.Hour)
	in.expectLiveWait(true, time.Minute)
}

func TestWaitSitsOutAWindowBeforeAPasswordIsTriedAlone(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("StatefulSet/store", 1, "", "db")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.Set("token", "t", "bad")
	in.pass(3 * time.Hour)
	// The try of the two together fails just after the window has closed.
	start := in.Now()
	at := func(d time.Duration) string { return start.Add(d).Format("15:04") }
	in.Annotate("Deployment/api", "window", at(-time.Hour)+"-"+at(time.Minute)+"; "+at(20*time.Minute)+"-"+at(2*time.Hour))
	in.also(fake.Stalled, func(s fake.Start) bool {
		return s.Values["token/t"] == "bad" && in.Now().Before(start.Add(2*time.Minute))
	})
	in.Set("db", "a", fresh)
	in.expectLiveWait(true, 30*time.Minute)
}

func TestWaitFailsIfASecondHaltedReaderCrashesOnTheCurrentValue(t *testing.T) {
	in := newTokenIncident(t)
	in.Set("db", "a", leaked)
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("StatefulSet/store", 1, "", "db")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Workload == "store" && s.Values["db/a"] == fresh })
	in.Set("db", "a", fresh)
	in.Set("token", "t", "bad")
	in.pass(2 * time.Minute)
	in.runRevoke(true)
	in.pass(5 * time.Minute)
	in.expectReady("store", "db/a", "")
	in.expectLines(in.expectLiveWait(false, time.Minute), 1, "Halted, since")
}
