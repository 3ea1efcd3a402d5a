package cli_test

import (
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

func TestPodsThatNeverTurnReadyCountAsDown(t *testing.T) {
	t.Run("window", func(t *testing.T) {
		in := newDebouncedIncident(t)
		in.add("Deployment/api", 2, "", "db")
		in.closeWindow("Deployment/api")
		in.Set("db", "a", "1")
		in.pass(time.Hour)
		in.also(fake.Stalled, holding("db/a", "0"))
		in.evict("api")
		in.pass(24 * time.Hour)
		in.expectReady("api", "db/a", "1 1")
	})
	t.Run("halt", func(t *testing.T) {
		in := newDebouncedIncident(t)
		in.add("Deployment/api", 2, "", "db")
		in.halt()
		in.pass(2 * time.Hour)
		in.crashOn("none")
		in.also(fake.Stalled, holding("db/a", "0"))
		in.evict("api")
		in.pass(24 * time.Hour)
		in.expectReady("api", "db/a", "bad bad")
	})
}

// passRecreating lets time pass for a workload that stops all its old pods at once, which the fake lacks.
func (in incident) passRecreating(id string, period time.Duration) {
	_, name, _ := strings.Cut(id, "/")
	for end := in.Now().Add(period); in.Now().Before(end); in.pass(time.Minute) {
		pins := refs.Object(in.Get(id).Object).Get("spec", "template", "metadata", "annotations", marks.Pins).Text()
		for _, pod := range in.IDs("Pod") {
			if strings.HasPrefix(pod, "Pod/"+name+"-") && in.Get(pod).GetAnnotations()[marks.Pins] != pins {
				in.Remove(pod)
			}
		}
	}
}

func TestOneSickPodDoesNotSendAWorkloadOffAValueThatWorks(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("DaemonSet/agent", 2, "", "db")
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Pod.Name == "agent-1" })
	in.pass(time.Hour)
	in.Set("db", "a", "bad")
	in.passRecreating("DaemonSet/agent", 24*time.Hour)
	in.expectReady("agent", "db/a", "0")
}

func TestOtherSickPodsDoNotRollForever(t *testing.T) {
	for _, sickness := range []string{"never Ready", "crashes late"} {
		t.Run(sickness, func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.add("DaemonSet/agent", 2, "", "db")
			isSick := func(s fake.Start) bool { return s.Pod.Name == "agent-1" }
			if sickness == "never Ready" {
				in.also(fake.Stalled, func(s fake.Start) bool { return isSick(s) || s.Values["db/a"] == "bad" })
			} else {
				in.also(fake.Crashing, isSick)
				in.also(fake.Stalled, func(s fake.Start) bool { return isSick(s) && in.age(s) < 90*time.Second })
			}
			in.evict("agent")
			in.pass(2 * time.Minute)
			in.pass(time.Hour)
			in.Set("db", "a", "bad")
			in.passRecreating("DaemonSet/agent", 20*time.Hour)
			before := in.Get("DaemonSet/agent").GetGeneration()
			in.passRecreating("DaemonSet/agent", 2*time.Hour)
			if rolls := in.Get("DaemonSet/agent").GetGeneration() - before; rolls > 0 {
				t.Errorf("%d rolls in two hours, 20 hours on: %s", rolls, in.purposes("DaemonSet/agent"))
			}
			in.expectReady("agent", "db/a", "0")
		})
	}
}

func TestASlowStartDuringAHaltIsLeftAlone(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	// Its node dies, and it needs 12 minutes in one go to replay its log.
	replayed := false
	in.also(fake.Stalled, func(s fake.Start) bool {
		if s.Workload != "store" || s.Values["db/a"] == "bad" {
			return false
		}
		replayed = replayed || in.age(s) >= 12*time.Minute
		return !replayed
	})
	in.evict("store")
	in.tick(24*time.Hour, time.Minute)
	in.expectReached("bad", "api")
	in.expectReady("store", "db/a", "0")
}

func TestAGoodValueIsNotHaltedByPodsThatRecoverOneByOne(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("DaemonSet/agent", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	// The database is down for agent, until a moment at which keyturn tries the former value.
	mend := in.also(fake.Crashing, func(s fake.Start) bool { return s.Workload == "agent" })
	in.closeWindow("Deployment/web")
	in.pass(time.Minute)
	in.Set("db", "a", "1")
	in.pass(30 * time.Second)
	in.expectPinned("DaemonSet/agent", "1")
	mend()
	// Its pods on the new value are still in their back-off, and one new pod crashes once more.
	end := in.Now().Add(2 * time.Minute)
	in.also(fake.Crashing, func(s fake.Start) bool {
		return s.Workload == "agent" && in.Now().Before(end) && (s.Values["db/a"] == "1" || s.Pod.Name == "agent-1")
	})
	in.tick(5*time.Minute, 10*time.Second)
	in.pass(14 * 24 * time.Hour)
	in.expectReady("agent", "db/a", "1 1")
	in.expectReady("web", "db/a", "1 1")
}

func TestARestartOfPodsThatNeverTurnReadyDoesNotEndTheWayForward(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	in.crashOn("none")
	in.also(fake.Stalled, holding("db/a", "0"))
	in.evict("api")
	in.pass(5 * time.Minute)
	in.Redeploy("Deployment/api")
	in.pass(48 * time.Hour)
	in.expectReady("api", "db/a", "bad bad")
}

func TestOneCrashAfterALongPullDoesNotBringTheBadValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	before := len(in.Starts)
	pulled := in.also(fake.NoImage, anyPod)
	in.evict("api")
	in.pass(6 * time.Minute)
	pulled()
	// Its database is back half a minute after it.
	mend := in.also(fake.Crashing, anyPod)
	in.pass(30 * time.Second)
	mend()
	in.pass(20 * time.Second)
	in.expectReady("api", "db/a", "0")
	in.pass(24 * time.Hour)
	for _, s := range in.Starts[before:] {
		if s.Values["db/a"] == "bad" {
			t.Fatalf("it got the bad value again: %s", in.purposes("StatefulSet/api"))
		}
	}
}

func TestABadDeployAfterADrainDoesNotBringTheBadValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 1, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	before := strings.Count(in.Started("api", "db/a"), "bad")
	// The image of the running revision was pruned, so after a drain someone ships another, which crashes.
	in.also(fake.NoImage, in.runs(""))
	in.also(fake.Crashing, in.runs("v2"))
	in.evict("api")
	in.pass(10 * time.Minute)
	in.ship("Deployment/api", "v2")
	in.pass(2 * time.Hour)
	in.ship("Deployment/api", "v3")
	in.pass(30 * time.Second)
	in.expectReady("api", "db/a", "0")
	if strings.Count(in.Started("api", "db/a"), "bad") > before {
		t.Errorf("it got the bad value again: %s", in.purposes("Deployment/api"))
	}
}

func TestAPodThatCannotStartDoesNotHaltAGoodValue(t *testing.T) {
	for _, id := range []string{"DaemonSet/agent", "StatefulSet/agent", "Deployment/agent"} {
		t.Run(id, func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.add(id, 2, "", "db")
			in.add("Deployment/web", 2, "", "db")
			in.closeWindow("Deployment/web")
			// Its database is down for a few minutes, and one node cannot pull its image.
			mend := in.also(fake.Crashing, func(s fake.Start) bool { return s.Workload == "agent" })
			in.pass(time.Minute)
			in.Set("db", "a", "1")
			in.pass(30 * time.Second)
			mend()
			end := in.Now().Add(2 * time.Minute)
			in.also(fake.Crashing, func(s fake.Start) bool {
				return s.Workload == "agent" && in.Now().Before(end) && s.Values["db/a"] == "1"
			})
			in.also(fake.NoImage, func(s fake.Start) bool { return s.Pod.Name == "agent-1" })
			in.passRecreating(id, time.Hour)
			in.pass(14 * 24 * time.Hour)
			in.expectReady("web", "db/a", "1 1")
		})
	}
}

func TestABadValueBesideAMissingImageDoesNotRollForever(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("DaemonSet/agent", 2, "", "db")
	in.also(fake.NoImage, func(s fake.Start) bool { return s.Pod.Name == "agent-1" })
	in.evict("agent")
	in.pass(time.Hour)
	in.Set("db", "a", "bad")
	in.passRecreating("DaemonSet/agent", 4*time.Hour)
	if rolls := in.countRolls("DaemonSet/agent", 24*time.Hour); rolls > 0 {
		t.Errorf("%d more rolls: %s", rolls, in.purposes("DaemonSet/agent"))
	}
	in.expectReady("agent", "db/a", "0")
}
