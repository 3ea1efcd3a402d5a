package cli_test

import (
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// crashesLate has the pods that match turn Ready, and crash a little later.
func (in incident) crashesLate(after time.Duration, match func(fake.Start) bool) {
	in.also(fake.Crashing, func(s fake.Start) bool { return match(s) && in.age(s) >= after })
}

func (in incident) revokeKey(key string, keepCurrent bool) string {
	out, gone, err := in.revoke(in.besideController, cli.Revocation{Keys: []string{key}, KeepCurrent: keepCurrent})
	in.t.Logf("revoke says %v, %v:\n%s", gone, err, out)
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
	in.revokeKey("a", false)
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
	in.revokeKey("a", false)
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
	in.Set("db", "a", fresh, "b", "bad")
	in.revokeKey("a", false)
	in.tick(5*time.Minute, 5*time.Second)
	in.expectReady("api", "db/a", fresh)
	in.expectReady("side", "db/b", "good")
	in.expectReady("store", "db/b", "good")
}

func TestRevokeMovesOrListsAReaderOfAKeyWithTheValueInside(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked, "url", "redis://app:"+leaked+"@db")
	in.Deploy("Deployment/api", "", fake.Mount("db", "url"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "a"))
	in.pass(5 * time.Minute)
	accept := in.also(fake.Crashing, holding("db/url", "redis://app:"+fresh+"@db"))
	in.Set("db", "a", fresh, "url", "redis://app:"+fresh+"@db")
	in.pass(3 * time.Minute)
	accept() // The database has caught up with it.
	out := in.revokeKey("a", true)
	if strings.Contains(in.Running("api")[0].Values["db/url"], leaked) {
		in.expectLines(out, 1, "Pod/api-", "remains", "reads an earlier url")
	}
}

func TestAnUndonePairComesBackTogetherThoughAReaderGotOneAlone(t *testing.T) {
	token := marks.Name{Kind: refs.Secret, Name: "token"}
	for name, test := range map[string]struct {
		gap     time.Duration
		hasSide bool
		// apiNeedsBoth has the first reader crash on one half, too.
		apiNeedsBoth bool
	}{
		"the writes are seconds apart":     {gap: 10 * time.Second},
		"it failed on the first half":      {gap: time.Minute, apiNeedsBoth: true},
		"it reads another key of the pair": {hasSide: true},
	} {
		t.Run(name, func(t *testing.T) {
			in := newTokenIncident(t)
			in.Set("db", "a", "0", "b", "0")
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			if test.hasSide {
				in.Deploy("Deployment/side", "", fake.Mount("db", "b")+", "+fake.Mount("token"))
			}
			in.Set("db", "a", "earlier", "b", "0")
			in.pass(24 * time.Hour)
			in.closeWindow("StatefulSet/store")
			in.also(fake.Crashing, func(s fake.Start) bool {
				return (s.Workload == "store" || test.apiNeedsBoth) && (s.Values["db/a"] == "1") != (s.Values["token/t"] == "1")
			})
			in.Set("db", "a", "1", "b", "0")
			if test.gap > 0 {
				in.pass(test.gap)
			}
			in.Set("token", "t", "1")
			in.pass(10 * time.Minute)
			if out, err := in.run(nil, in.undo("")); (err != nil) != test.apiNeedsBoth {
				t.Fatalf("undo ended in %v:\n%s", err, out)
			}
			in.must(nil, func(s cli.Session) error { return s.Undo(t.Context(), token, "") })
			in.pass(time.Hour)
			in.must(nil, func(s cli.Session) error { return s.Retry(t.Context(), db, false) })
			in.pass(7 * 24 * time.Hour)
			in.expectReady("api", "token/t", "1 1")
			in.expectReady("store", "db/a", "1")
		})
	}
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
	in.revokeKey("a", true)
	in.pass(5 * time.Minute)
	in.expectReady("store", "db/a", "")
	in.expectLines(in.expectLiveWait(false, time.Minute), 1, "Halted, since")
}
