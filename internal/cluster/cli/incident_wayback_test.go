package cli_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestARollbackThatServesAsBeforeDoesNotGoForward(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	// A third pod never starts, as when its volume cannot be attached.
	var healthy []string
	for _, start := range in.Running("api") {
		healthy = append(healthy, start.Pod.Name)
	}
	in.also(fake.Stalled, func(start fake.Start) bool {
		return start.Values["db/a"] == "0" && !slices.Contains(healthy, start.Pod.Name)
	})
	in.scale("Deployment/api", 3)
	in.halt()
	in.expectPinned("Deployment/api", "0")
	in.pass(12 * time.Minute)
	in.expectPinned("Deployment/api", "0")
}

func TestUndoLeavesAReaderOfAnotherKeyAlone(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", "0", "b", "0")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.pass(5 * time.Minute)
	in.Set("db", "a", "0", "b", "1")
	in.pass(30 * 24 * time.Hour)
	in.also(fake.Crashing, func(start fake.Start) bool { return start.Values["db/b"] == "0" })
	in.Set("db", "a", "wrong", "b", "1")
	in.pass(5 * time.Minute)
	if out, err := in.run(nil, in.undo("")); err != nil {
		t.Errorf("undo failed with %v, after:\n%s", err, out)
	}
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0")
	in.expectReady("store", "db/b", "1")
}

func TestAPodThatWasOnlyStartingDoesNotExcuseTheValue(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/store", 1, "", "db")
	// One upgrade changes the image and the password, and the new pod takes a moment.
	started := in.also(fake.Stalled, func(fake.Start) bool { return true })
	in.Redeploy("StatefulSet/store")
	in.Set("db", "a", "bad")
	in.Settle()
	in.pass(5 * time.Second)
	started()
	in.pass(time.Hour)
	in.expectReady("store", "db/a", "0")
}

func TestAReaderThatRanNoPodOnAValueCanStillGoBack(t *testing.T) {
	for name, c := range map[string]struct{ stop, resume string }{
		"scaled to zero": {"spec: {replicas: 0}", "spec: {replicas: 2}"},
		"paused":         {"spec: {paused: true}", "spec: {paused: false}"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			in.add("Deployment/api", 2, "", "db")
			in.add("Deployment/web", 2, "", "db")
			in.Annotate("Deployment/web", "window", "02:00-03:00")
			in.Patch("Deployment/api", c.stop)
			in.pass(time.Minute)
			in.Set("db", "a", "bad")
			in.pass(2 * time.Hour)
			in.Patch("Deployment/api", c.resume)
			in.pass(5 * time.Minute)
			in.expectPinned("Deployment/api", "0")
		})
	}
}

func TestARollbackReturnsToTheValueThatPodsRanOn(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("db", "a", "1")
	in.pass(5 * time.Second)
	// During the soak it gains a replica, for which there is no room.
	var running []string
	for _, start := range in.Running("api") {
		running = append(running, start.Pod.Name)
	}
	in.also(fake.NoImage, func(start fake.Start) bool {
		return start.Values["db/a"] == "1" && !slices.Contains(running, start.Pod.Name)
	})
	in.scale("Deployment/api", 3)
	in.pass(7 * 24 * time.Hour)
	in.expectReady("api", "db/a", "1 1")
	in.Set("db", "a", "bad")
	in.pass(time.Minute)
	in.expectPinned("Deployment/api", "1")
}

// With no rollingUpdate in its strategy, a StatefulSet makes a pod that it has
// not yet updated again from the former revision.
func TestAPodThatAStatefulSetMakesOnTheFormerRevisionMayStart(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/store", 3, "", "db")
	in.Patch("StatefulSet/store", "spec: {updateStrategy: {type: RollingUpdate}}")
	in.pass(time.Minute)
	former := in.Get("Pod/store-0").DeepCopy()
	delete(former.Object, "status")
	manifest, err := json.Marshal(former.Object)
	clustertest.Must(t, err)

	in.Set("db", "a", "1")
	in.controller.Sync()
	in.Patch("StatefulSet/store", fmt.Sprintf("status: {observedGeneration: %d, updateRevision: next, updatedReplicas: 0}", in.Get("StatefulSet/store").GetGeneration()))
	in.Remove("Pod/store-0") // an eviction
	deleted := -1
	for ; in.Get("Pod/store-0") == nil && deleted < 10; deleted++ {
		in.Apply(string(manifest))
		in.controller.Sync()
	}
	if deleted > 1 {
		t.Errorf("keyturn deleted store-0 %d times, each time before it could start", deleted)
	}
}

func TestStatusDoesNotCallAReaderOfABadOriginalRolledBack(t *testing.T) {
	in := newIncident(t)
	in.Annotate("Namespace/apps", "live-pin", "")
	in.Set("token", "t", "0")
	in.add("Deployment/api", 2, "keyturn.dev/live-pin: token, keyturn.dev/follow: db", "db", "token")
	in.halt()
	out, _ := in.status(nil)
	for _, start := range in.Running("api") {
		in.Remove("Pod/" + start.Pod.Name)
	}
	in.Patch("Deployment/api", "metadata: {labels: {drained: now}}")
	if in.Settle(); len(in.Running("api")) == 0 && strings.Contains(out, "It is rolled back") {
		t.Errorf("a drain took all its pods, though status said:\n%s", out)
	}
}

func TestARolledBackReaderGoesForwardOnceItsFormerValueIsSwitchedOff(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.halt()
	// The new password starts to work, and the old one is switched off.
	in.crashOn("0")
	in.pass(24 * time.Hour)
	in.expectReady("store", "db/a", "bad")
	in.expectReady("api", "db/a", "bad")
}

func TestStatusHasAProblemForAReaderThatIsDownAfterAnUndo(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.Set("db", "a", "1")
	in.pass(time.Hour)
	in.crashOn("0")
	in.Undo("StatefulSet/api")
	in.pass(time.Hour)
	if _, problems := in.status(nil); problems == 0 && len(in.Running("api")) == 0 {
		in.failf("it has no Ready pod, and that is no problem")
	}
}

func TestOnDeleteLosesItsWayBackOnceItsPodsHaveServed(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/store", 3, "", "db")
	in.Patch("StatefulSet/store", "spec: {updateStrategy: {type: OnDelete}}")
	in.pass(time.Minute)
	in.Set("db", "a", "1")
	in.pass(time.Minute)
	in.evict("store")
	in.pass(30 * 24 * time.Hour)
	in.expectReady("store", "db/a", "1 1 1")
	in.crashOn("0")
	mend := in.also(fake.Crashing, func(s fake.Start) bool { return s.Pod.Name == "store-2" })
	in.pass(time.Minute)
	mend()
	in.pass(time.Hour)
	in.Remove("Pod/store-0")
	in.pass(24 * time.Hour)
	in.expectPinned("StatefulSet/store", "1")
	in.expectReady("store", "db/a", "1 1 1")
}

func TestAValueThatHasServedIsNotBlamedAWeekLater(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("db", "a", "1")
	in.pass(5 * time.Second)
	var running []string
	for _, s := range in.Running("api") {
		running = append(running, s.Pod.Name)
	}
	in.also(fake.NoImage, func(s fake.Start) bool { return s.Values["db/a"] == "1" && !slices.Contains(running, s.Pod.Name) })
	in.scale("Deployment/api", 3)
	in.pass(7 * 24 * time.Hour)
	in.expectReady("api", "db/a", "1 1")
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == "0" })
	before := len(in.Starts)
	mend := in.also(fake.Crashing, func(s fake.Start) bool { return s.Pod.Name == running[0] })
	in.pass(time.Minute)
	mend()
	in.pass(3 * time.Hour)
	if slices.ContainsFunc(in.Starts[before:], func(s fake.Start) bool { return s.Values["db/a"] == "0" }) {
		in.failf("pods started on the week-old password: %s", in.purposes("Deployment/api"))
	}
}

func TestTheWayBackOutlastsTwoChangesWhileNoPodRuns(t *testing.T) {
	for name, c := range map[string]struct{ stop, resume string }{
		"scaled to zero": {"spec: {replicas: 0}", "spec: {replicas: 2}"},
		"paused":         {"spec: {paused: true}", "spec: {paused: false}"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			in.Set("token", "t", "0")
			in.add("Deployment/api", 2, "", "db", "token")
			in.Patch("Deployment/api", c.stop)
			in.pass(time.Minute)
			in.Set("db", "a", "bad")
			in.pass(time.Hour)
			in.Set("token", "t", "1")
			in.pass(time.Hour)
			in.Patch("Deployment/api", c.resume)
			in.pass(24 * time.Hour)
			in.expectPinned("Deployment/api", "0")
		})
	}
}

func TestAScaleUpWithABadImageEndsOnTheCurrentValue(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	in.scale("Deployment/web", 0)
	in.Set("db", "a", "1")
	in.pass(60 * 24 * time.Hour)
	in.crashOn("0")
	in.Redeploy("Deployment/web")
	mend := in.also(fake.Crashing, func(s fake.Start) bool { return s.Workload == "web" })
	in.scale("Deployment/web", 2)
	in.pass(10 * time.Minute)
	mend()
	in.Redeploy("Deployment/web")
	in.pass(2 * time.Hour)
	in.expectReady("web", "db/a", "1 1")
}

func TestOneSickPodDoesNotKeepTheWayBackOpen(t *testing.T) {
	setUp := func(t *testing.T) incident {
		in := newDebouncedIncident(t)
		in.add("DaemonSet/agent", 2, "", "db")
		in.also(fake.Crashing, func(s fake.Start) bool { return s.Pod.Name == "agent-1" })
		in.pass(time.Hour)
		in.Set("db", "a", "1")
		in.pass(30 * time.Second)
		in.Remove("Pod/agent-0") // As with maxUnavailable: 2, which the fake lacks.
		in.pass(time.Hour)
		in.expectReady("agent", "db/a", "1")
		in.expectWait(true)
		in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == "0" })
		in.pass(21 * 24 * time.Hour)
		return in
	}
	t.Run("its healthy pod is replaced", func(t *testing.T) {
		in := setUp(t)
		since := len(in.Starts)
		started := in.also(fake.Stalled, func(s fake.Start) bool { return s.Pod.Name == "agent-0" })
		in.Remove("Pod/agent-0")
		in.pass(5 * time.Second)
		started()
		in.pass(time.Hour)
		if in.startedOnFirstValue(since) {
			in.failf("pods started on the dead password: %s", in.purposes("DaemonSet/agent"))
		}
	})
	t.Run("the database restarts", func(t *testing.T) {
		in := setUp(t)
		since := len(in.Starts)
		mend := in.also(fake.Crashing, anyPod)
		in.pass(20 * time.Second)
		mend()
		in.pass(time.Hour)
		if in.startedOnFirstValue(since) {
			in.failf("pods started on the dead password: %s", in.purposes("DaemonSet/agent"))
		}
	})
	t.Run("a bad value comes", func(t *testing.T) {
		in := setUp(t)
		since := len(in.Starts)
		in.Set("db", "a", "bad")
		in.pass(time.Minute)
		in.Remove("Pod/agent-0")
		in.pass(48 * time.Hour)
		if in.startedOnFirstValue(since) {
			in.failf("it went back to the dead 0, never to 1; Ready: %d; %s", len(in.Running("agent")), in.purposes("DaemonSet/agent"))
		}
	})
}

func TestWaitHoldsWhileARollbackMayStillCome(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.Set("db", "a", "bad")
	started := in.also(fake.Stalled, func(s fake.Start) bool { return s.Values["db/a"] == "bad" })
	in.pass(20 * time.Second)
	in.expectPinned("StatefulSet/api", "bad")
	in.expectLines(in.expectWait(false), 1, "StatefulSet/api", "it is rolled back and reads an earlier a")
	started()
	in.Set("db", "a", "good")
	in.pass(5 * time.Minute)
	in.expectWait(true)
}

func TestAWayBackThatIsGoneGivesWayToOneThatIsThere(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	first := in.IDs("Secret")[slices.IndexFunc(in.IDs("Secret"), func(id string) bool { return strings.HasPrefix(id, "Secret/db-") })]
	in.Set("db", "a", "1")
	in.pass(10 * time.Second)
	in.Remove(first)
	in.Set("db", "a", "bad")
	in.pass(time.Minute)
	in.expectPinned("Deployment/api", "1")
}

func TestASlowStartWithOneRestartIsNoReasonToTryAHaltedValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.halt()
	in.pass(3 * time.Hour)
	// After a drain the pods take 7 minutes to turn Ready, and a probe restarts one after 6.
	ready := in.Now().Add(7 * time.Minute)
	in.also(fake.Stalled, func(s fake.Start) bool { return s.Values["db/a"] == "0" && in.Now().Before(ready) })
	in.evict("api")
	in.pass(6 * time.Minute)
	before := in.Get("Deployment/api").GetGeneration()
	in.Patch(in.IDs("Pod")[0], "status: {containerStatuses: [{restartCount: 1, state: {running: {startedAt: '"+in.Now().Format(time.RFC3339)+"'}}}]}")
	in.tick(10*time.Minute, 10*time.Second)
	if in.Get("Deployment/api").GetGeneration() != before {
		in.failf("api was rolled: %s", in.purposes("Deployment/api"))
	}
}
