package cli_test

import (
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestABrokenDeployThatStillServesIsRolledOnce(t *testing.T) {
	for _, state := range []fake.PodState{fake.Crashing, fake.Stalled} {
		t.Run(string(state), func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.add("Deployment/api", 2, "", "db")
			in.also(state, in.runs("broken"))
			in.ship("Deployment/api", "broken")
			in.pass(time.Minute)
			in.Set("db", "a", "1")
			first := in.countRolls("Deployment/api", time.Hour)
			in.pass(19 * time.Hour)
			late := in.countRolls("Deployment/api", time.Hour)
			in.expectReady("api", "db/a", "0 0")
			if first > 1 || late > 0 {
				in.failf("api serves with all its pods, and was rolled %d times in hour 1 and %d times in hour 21: %s", first, late, in.purposes("Deployment/api"))
			}
		})
	}
}

func TestAMendedImageIsNotPutBackOnTheOldPassword(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.add("Deployment/web", 2, "", "db")
	in.also(fake.NoImage, in.runs("typo"))
	in.ship("StatefulSet/api", "typo")
	in.Set("db", "a", "1")
	in.pass(time.Hour)
	in.expectPinned("StatefulSet/api", "1")
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == "0" })
	// The tag is mended, and the new pod takes ten seconds to start.
	since := len(in.Starts)
	started := in.also(fake.Stalled, in.runs("good"))
	in.ship("StatefulSet/api", "good")
	in.evict("api")
	in.pass(10 * time.Second)
	pinned := in.pinnedTo("StatefulSet/api")
	started()
	in.pass(time.Hour)
	if pinned != "1" || in.startedOnFirstValue(since) {
		in.failf("the mended deploy was pinned to %q; started %q: %s", pinned, in.Started("api", "db/a"), in.purposes("StatefulSet/api"))
	}
}

func TestABrokenDeployDuringAHaltIsLeftToItsAuthor(t *testing.T) {
	setUp := func(t *testing.T, broken time.Duration) incident {
		in := newDebouncedIncident(t)
		in.add("StatefulSet/api", 1, "", "db")
		in.halt()
		in.pass(time.Hour)
		in.expectReady("api", "db/a", "0")
		in.also(fake.Crashing, in.runs("broken"))
		in.ship("StatefulSet/api", "broken")
		in.pass(broken)
		return in
	}
	t.Run("rollout undo", func(t *testing.T) {
		in := setUp(t, 8*time.Minute)
		in.Undo("StatefulSet/api")
		in.evict("api")
		in.pass(24 * time.Hour)
		in.expectReady("api", "db/a", "0")
	})
	t.Run("a mended image", func(t *testing.T) {
		in := setUp(t, time.Hour)
		in.ship("StatefulSet/api", "good")
		in.evict("api")
		minutes := 0
		for ; len(in.Running("api")) == 0 && minutes < 600; minutes++ {
			in.pass(time.Minute)
		}
		if minutes > 2 {
			t.Errorf("down for %d minutes after the mend: %s", minutes, in.purposes("StatefulSet/api"))
		}
	})
}

func TestABadImageDuringTheSoakDoesNotHaltAGoodValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	in.also(fake.Crashing, in.runs("broken"))
	in.Set("db", "a", "1")
	in.pass(20 * time.Second)
	in.expectReady("api", "db/a", "1 1")
	in.ship("Deployment/api", "broken")
	in.pass(3 * time.Minute)
	in.Undo("Deployment/api")
	in.pass(24 * time.Hour)
	in.expectReady("web", "db/a", "1 1")
}
