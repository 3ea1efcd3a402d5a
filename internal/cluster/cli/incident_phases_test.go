package cli_test

import (
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

// Each pod takes ten seconds to start, so that an event can fall into each phase.
func TestOneEventInEachPhaseOfABadRotation(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		api := kind + "/api"
		for phase, after := range map[string]time.Duration{"trying": 10 * time.Second, "going back": 20 * time.Second, "halted": 2 * time.Minute, "retrying": 15*time.Minute + 25*time.Second} {
			for name, event := range map[string]func(incident){
				"a second bad value": func(in incident) { in.Set("db", "a", "worse") },
				"a good value":       func(in incident) { in.Set("db", "a", "1") },
				"the former value":   func(in incident) { in.Set("db", "a", "0") },
				"a token":            func(in incident) { in.Set("token", "t", "1") },
				"a deploy":           func(in incident) { in.Redeploy(api) },
				"a scale-up":         func(in incident) { in.scale(api, 3) },
				"a drain":            func(in incident) { in.evict("api"); in.evict("store") },
				"a restart":          func(in incident) { in.controller.Crash() },
				"undo":               func(in incident) { _, _ = in.run(nil, in.undo("")) },
				"retry":              func(in incident) { _, _ = in.run(nil, in.retry) },
				"rollout undo": func(in incident) {
					// As status says, a StatefulSet then needs its stuck pod deleted.
					in.Undo(api)
					in.evict("api")
				},
			} {
				t.Run(kind+"/"+phase+"/"+name, func(t *testing.T) {
					t.Parallel()
					in := newTokenIncident(t)
					in.add(api, 2, "", "db", "token")
					in.add("StatefulSet/store", 2, "", "db", "token")
					in.also(fake.Crashing, holding("db/a", "worse"))
					started := in.also(fake.Stalled, func(s fake.Start) bool { return in.age(s) < 10*time.Second })
					tick := func(period time.Duration) { in.tick(period, 5*time.Second) }
					in.Set("db", "a", "bad")
					if rest := after - 3*time.Minute; rest > 0 { // Nothing starts while it is halted.
						tick(2 * time.Minute)
						in.pass(rest)
						tick(time.Minute)
					} else {
						tick(after)
					}
					event(in)
					tick(3 * time.Minute)
					started()
					in.pass(24 * time.Hour)
					want := 4
					if name == "a scale-up" {
						want++
					}
					if got := len(in.Running("")); got != want {
						in.failf("%d of %d pods are Ready: %s", got, want, in.purposes(api))
					}
					if started := in.Started("store", "db/a"); strings.Contains(started, "bad") || strings.Contains(started, "worse") {
						t.Errorf("store started on %s: %s", started, in.purposes(api))
					}
					switch name {
					case "a good value":
						in.expectReady("store", "db/a", "1 1")
					case "a token":
						in.expectReady("store", "token/t", "1 1")
					}
					in.expectNoWrite(func() { in.pass(24 * time.Hour) })
				})
			}
		}
	}
}
