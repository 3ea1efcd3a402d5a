package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestTheLoopGuardLetsAPersonMendAFailingWorkload(t *testing.T) {
	for writes, want := range map[int]string{7: "good", 14: ""} {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.add("StatefulSet/api", 1, "keyturn.dev/on-failure: continue", "db")
			in.also(fake.Crashing, func(s fake.Start) bool { return strings.HasPrefix(s.Values["db/a"], "typo") })
			for i := range writes {
				in.Set("db", "a", fmt.Sprint("typo", i))
				in.pass(20 * time.Second)
			}
			in.Set("db", "a", "good")
			in.pass(time.Minute)
			in.expectReady("api", "db/a", want)
		})
	}
}

func TestAnEditAfterALongMendIsStillRolled(t *testing.T) {
	for _, typos := range []int{4, 5, 6, 7} {
		t.Run(fmt.Sprint(typos), func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.add("Deployment/api", 2, "", "db")
			in.pass(time.Hour)
			// The old password is switched off, and it takes some tries to find the new one.
			in.also(fake.Crashing, func(s fake.Start) bool { return !strings.HasPrefix(s.Values["db/a"], "good") })
			for i := range typos {
				in.Set("db", "a", fmt.Sprint("typo", i))
				in.pass(20 * time.Second)
			}
			in.Set("db", "a", "good")
			in.pass(45 * time.Second)
			in.Set("db", "a", "good2")
			in.pass(7 * 24 * time.Hour)
			in.expectReady("api", "db/a", "good2 good2")
		})
	}
}
