package cli_test

import (
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func inOrder(n int) string { return fmt.Sprintf("keyturn.dev/order: '%d'", n) }

var keyA = cli.Revocation{Keys: []string{"a"}, Timeout: 10 * time.Minute}

// withAndWithoutController gives a test an incident, and what its commands run with.
func withAndWithoutController(t *testing.T, test func(incident, func(*cli.Session))) {
	t.Run("alone", func(t *testing.T) { test(newDebouncedIncident(t), nil) })
	t.Run("beside a controller", func(t *testing.T) {
		in := newDebouncedIncident(t)
		test(in, in.besideController)
	})
}

func TestRevokeHasNoReaderOfAKeyWithTheValueInsideAwaitItsStage(t *testing.T) {
	for name, orders := range map[string][2]string{"no order": {}, "an order": {inOrder(0), inOrder(1)}} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutController(t, func(in incident, adjust func(*cli.Session)) {
				in.Set("db", "a", leaked, "url", urlWith(leaked))
				in.Deploy("Deployment/api", orders[0], fake.Mount("db", "a"))
				in.Deploy("Deployment/web", orders[1], fake.Mount("db", "url"))
				in.pass(5 * time.Minute)
				in.also(fake.Stalled, holding("db/a", fresh))
				in.Set("db", "a", fresh, "url", urlWith(fresh))
				in.expectRevoke(false, adjust, keyA)
				in.expectReady("web", "db/url", urlWith(fresh))
			})
		})
	}
}

func TestDryRunOfRevokeCountsAReaderThatAwaitsItsStageAsMoved(t *testing.T) {
	for _, order := range []string{"", inOrder(1)} {
		withAndWithoutController(t, func(in incident, adjust func(*cli.Session)) {
			in.Set("db", "a", leaked, "b", "0")
			in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
			in.Deploy("Deployment/side", order, fake.Mount("db", "b"))
			in.pass(5 * time.Minute)
			in.Set("db", "a", fresh, "b", "1")
			in.expectRevoke(true, dryRun, keyA)
			in.expectRevoke(true, adjust, keyA)
		})
	}
}

// revoke does not roll the canary, so it would never get its turn.
func TestRevokeHasNoReaderOfAnotherKeyAwaitTheStageOfAToken(t *testing.T) {
	for name, orders := range map[string][2]string{"no order": {}, "an order": {inOrder(0), inOrder(1)}} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutController(t, func(in incident, adjust func(*cli.Session)) {
				in.Set("token", "t", "0")
				in.Set("db", "a", leaked, "b", "0")
				in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
				in.Deploy("Deployment/side", orders[1], fake.Mount("db", "b")+", "+fake.Mount("token"))
				in.add("Deployment/canary", 2, orders[0], "token")
				if orders[0] != "" {
					in.Annotate("Deployment/canary", "paused", "true")
				}
				in.Set("token", "t", "1")
				in.Set("db", "a", fresh, "b", "1")
				in.expectRevoke(true, adjust, keyA)
			})
		})
	}
}

func TestRevokeListsNoReaderOfAnEarlierURLThatHasTheNewValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", leaked, "url", urlWith(leaked))
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("Deployment/web", "", fake.Mount("db", "url"))
	in.pass(5 * time.Minute)
	for _, url := range []string{urlWith(fresh), urlWith(fresh) + "-replica"} {
		in.Set("db", "a", fresh, "url", url)
		in.pass(10 * time.Minute)
	}
	in.must(nil, in.undo(""))
	in.pass(10 * time.Minute)
	in.expectReady("web", "db/url", urlWith(fresh))
	in.expectRevoke(true, in.besideController, keyA)
}
