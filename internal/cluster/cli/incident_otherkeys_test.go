package cli_test

import (
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

// newTwoKeyIncident has a reader of the key a, which has leaked, and one of b alone, which crashes on "bad".
func newTwoKeyIncident(t *testing.T) incident {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked, "b", "good")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("StatefulSet/side", "", fake.Mount("db", "b"))
	in.also(fake.Crashing, holding("db/b", "bad"))
	in.pass(5 * time.Minute)
	return in
}

// revokeA revokes the key a, and compares how often side was rolled meanwhile.
func (in incident) revokeA(adjust func(*cli.Session), wantRolls int64) (out string, gone bool) {
	in.t.Helper()
	before := in.Get("StatefulSet/side").GetGeneration()
	out, gone, err := in.revoke(adjust, cli.Revocation{Keys: []string{"a"}})
	if rolls := in.Get("StatefulSet/side").GetGeneration() - before; rolls != wantRolls {
		in.t.Errorf("side was rolled %d times, want %d; revoke ended in %v, after:\n%s", rolls, wantRolls, err, out)
	}
	in.Settle()
	return out, gone
}

func TestAReaderOfAnotherKeyIsNoTrialOfTheNewValue(t *testing.T) {
	in := newTwoKeyIncident(t)
	in.Set("db", "a", "bad", "b", "good")
	out, _ := in.revokeA(dryRun, 0)
	in.expectLines(out, 1, "warning: no live-pinned")
}

func TestRevokeMovesAReaderOfAnotherKeyOffTheCopy(t *testing.T) {
	for _, crashesFor := range []time.Duration{0, 20 * time.Second} {
		t.Run(crashesFor.String(), func(t *testing.T) {
			in := newTwoKeyIncident(t)
			in.Set("db", "a", fresh, "b", "good")
			in.pass(5 * time.Minute)
			in.expectPinned("StatefulSet/side", leaked)
			start := in.Now()
			in.also(fake.Crashing, func(s fake.Start) bool {
				return s.Workload == "side" && in.age(s) <= in.Now().Sub(start) && in.Now().Before(start.Add(crashesFor))
			})
			in.revokeA(in.besideController, 1)
			in.tick(time.Minute, 10*time.Second)
			if out, gone := in.revokeA(in.besideController, 0); !gone {
				t.Errorf("the value is not gone:\n%s", out)
			}
			if rolls := in.countRolls("StatefulSet/side", 24*time.Hour); rolls != 0 {
				in.failf("the controller rolled it %d more times", rolls)
			}
			in.expectPinned("StatefulSet/side", fresh)
			in.expectReady("side", "db/b", "good")
			in.expectProblems(0, "StatefulSet/side", "in sync")
		})
	}
}

func TestRevokeOfOneKeyKeepsTheUndoOfAnother(t *testing.T) {
	for _, value := range []string{"bad", "wrong"} {
		t.Run(value, func(t *testing.T) {
			in := newTwoKeyIncident(t)
			in.Set("db", "a", leaked, "b", value)
			in.pass(5 * time.Minute)
			in.must(nil, in.undo(""))
			in.Set("db", "a", fresh, "b", value)
			in.pass(5 * time.Minute)
			out, _ := in.revokeA(in.besideController, 0)
			in.expectLines(out, 1, "Secret/db-", "remains", "side")
			in.expectReady("side", "db/b", "good")

			in.Set("db", "a", fresh, "b", "better")
			in.pass(5 * time.Minute)
			in.expectRevoke(true, nil, cli.Revocation{Keys: []string{"a"}})
		})
	}
}

func TestRevokeOfOneKeyLeavesAReaderRolledBackFromAnother(t *testing.T) {
	for _, controllerRuns := range []bool{false, true} {
		in := newTwoKeyIncident(t)
		in.Set("db", "a", fresh, "b", "bad")
		in.revokeA(func(s *cli.Session) {
			if controllerRuns {
				in.besideController(s)
			}
		}, 2)
		in.expectReady("api", "db/a", fresh)
		in.expectReady("side", "db/b", "good")
	}
}

func TestRevokeTakesNoNewTokenToAReaderOfAnotherKey(t *testing.T) {
	in := newTokenIncident(t)
	in.Set("db", "a", leaked, "b", "good")
	in.add("Deployment/api", 2, "", "db")
	in.Deploy("StatefulSet/side", "", fake.Mount("db", "b")+", "+fake.Mount("token"))
	in.pass(5 * time.Minute)
	in.closeWindow("StatefulSet/side")
	in.Set("token", "t", "1")
	in.Set("db", "a", fresh, "b", "good")
	in.pass(time.Hour)
	in.revokeA(nil, 1)
	in.expectPinned("StatefulSet/side", fresh)
	in.expectReady("side", "token/t", "0")
	in.pass(7 * 24 * time.Hour)
	in.expectReady("side", "token/t", "1")
}
