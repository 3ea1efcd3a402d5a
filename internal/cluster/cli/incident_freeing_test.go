package cli_test

import (
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

// crashesLate has the pods that match turn Ready, and crash a little later.
func (in incident) crashesLate(after time.Duration, match func(fake.Start) bool) {
	in.also(fake.Crashing, func(s fake.Start) bool { return match(s) && in.age(s) >= after })
}

// runRevoke revokes the key a beside the controller. It must not refuse, but may leave something.
func (in incident) runRevoke(keepCurrent bool) string {
	in.t.Helper()
	out, _, err := in.revoke(in.besideController, cli.Revocation{Keys: []string{"a"}, KeepCurrent: keepCurrent})
	if err != nil {
		in.t.Fatalf("revoke ended in %v, after:\n%s", err, out)
	}
	in.Settle()
	return out
}

// newSideTokenIncident has a reader of the leaked key a, and one of b and of a token.
func newSideTokenIncident(t *testing.T, pinned, annotations string) incident {
	in := newTokenIncident(t)
	in.Annotate("Namespace/apps", "live-pin", pinned)
	in.Set("db", "a", leaked, "b", "good")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("StatefulSet/side", annotations, fake.Mount("db", "b")+", "+fake.Mount("token"))
	in.pass(5 * time.Minute)
	return in
}

func TestRevokeKeepsTheWayBackOfAReaderThatIsTryingAToken(t *testing.T) {
	in := newSideTokenIncident(t, "secret/*", "")
	in.add("StatefulSet/store", 1, "", "token")
	in.Set("db", "a", fresh, "b", "good")
	in.pass(5 * time.Minute)
	// It never turns Ready, so the roll takes ten minutes to fail.
	in.also(fake.Stalled, holding("token/t", "bad"))
	in.Set("token", "t", "bad")
	in.pass(2 * time.Minute)
	in.runRevoke(false)
	in.pass(24 * time.Hour)
	in.expectReady("side", "token/t", "0")
	in.expectReady("store", "token/t", "0")
}

func TestRevokeRestartsNoReaderOfAnotherKeyOntoAHaltedTokenWithNoPin(t *testing.T) {
	in := newSideTokenIncident(t, "db", "keyturn.dev/follow: token, keyturn.dev/order: '1'")
	in.add("Deployment/canary", 2, "keyturn.dev/follow: token, keyturn.dev/order: '0', keyturn.dev/on-failure: halt", "token")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.Set("token", "t", "bad")
	in.pass(3 * time.Hour)
	in.expectReady("side", "token/t", "0")
	in.Set("db", "a", fresh, "b", "good")
	in.pass(5 * time.Minute)
	in.runRevoke(false)
	in.pass(time.Hour)
	in.expectReady("side", "token/t", "0")
}

// The write of the leaked key ends the halt of the other one.
func TestRevokeOfOneKeyKeepsAReaderOffAnotherThatItHasFailedOn(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked, "b", "good")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("StatefulSet/side", "", fake.Mount("db", "b"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.crashesLate(10*time.Second, holding("db/b", "bad"))
	in.pass(5 * time.Minute)
	in.Set("db", "a", leaked, "b", "bad")
	in.tick(3*time.Minute, 5*time.Second)
	in.expectReady("side", "db/b", "good")
	in.expectReady("store", "db/b", "good")
	before := len(in.Starts)
	in.Set("db", "a", fresh, "b", "bad")
	in.runRevoke(false)
	in.tick(5*time.Minute, 5*time.Second)
	tried := map[string]bool{}
	for _, s := range in.Starts[before:] {
		if s.Values["db/b"] == "bad" {
			tried[s.Workload] = true
		}
	}
	if len(tried) != 1 {
		t.Errorf("the bad value reached %v, want one reader", tried)
	}
	in.expectReady("api", "db/a", fresh)
	in.expectReady("side", "db/b", "good")
	in.expectReady("store", "db/b", "good")
}

func TestRevokeTakesReadersOfAnotherChangedKeyThroughTheirStagesInOneRun(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked, "b", "0")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("Deployment/side", "", fake.Mount("db", "b"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.Deploy("StatefulSet/last", "keyturn.dev/order: '1'", fake.Mount("db", "b"))
	in.pass(5 * time.Minute)
	in.Annotate("Deployment/side", "paused", "true")
	in.Set("db", "a", fresh, "b", "1")
	in.expectRevoke(true, in.besideController, keyA)
	for _, name := range []string{"side", "store", "last"} {
		in.expectReady(name, "db/b", "1")
	}
}

func TestRevokeListsAHaltedReaderOfAKeyWithTheValueInside(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked, "url", urlWith(leaked))
	in.Deploy("Deployment/api", "", fake.Mount("db", "url"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "a"))
	in.pass(5 * time.Minute)
	accept := in.also(fake.Crashing, holding("db/url", urlWith(fresh)))
	in.Set("db", "a", fresh, "url", urlWith(fresh))
	in.pass(3 * time.Minute)
	accept() // The database has caught up with it.
	out := in.runRevoke(true)
	in.expectLines(out, 1, "Pod/api-", "remains", "reads an earlier url")
}
