package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestAPassingFaultWhileARotationWaitsLeavesNoReaderOnTheBadValue(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/queue", 1, "", "db")
	in.add("StatefulSet/store", 3, "", "db")
	in.Annotate("Namespace/apps", "window", in.Now().Add(10*time.Hour).Format("15:04")+"-"+in.Now().Add(11*time.Hour).Format("15:04"))
	in.Set("db", "a", "bad")
	in.pass(time.Hour)
	in.expectReached("bad", "")
	mend := in.also(fake.Crashing, anyPod)
	in.pass(time.Minute)
	mend()
	in.pass(48 * time.Hour)
	in.expectReady("queue", "db/a", "0")
	in.expectReady("store", "db/a", "0 0 0")
}

func TestARollForwardThatServesStays(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	// The new password starts to work, and the old one is switched off.
	in.crashOn("0")
	in.pass(5*time.Minute + 5*time.Second)
	in.expectReady("api", "db/a", "bad bad")
	// It gains a replica during the soak, which cannot start.
	var running []string
	for _, s := range in.Running("api") {
		running = append(running, s.Pod.Name)
	}
	in.also(fake.NoImage, func(s fake.Start) bool { return s.Values["db/a"] == "bad" && !slices.Contains(running, s.Pod.Name) })
	in.scale("Deployment/api", 3)
	in.pass(3 * time.Hour)
	if got := in.purposes("Deployment/api"); strings.Count(got, "forward") > 1 {
		in.failf("%s", got)
	}
}

func TestSyncAloneTakesAReaderThatIsDownForward(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.halt()
	in.crashOn("0")
	in.Settle()
	for range 12 {
		in.Sleep(10 * time.Minute)
		in.syncAnyhow()
		in.Settle()
	}
	in.expectReady("api", "db/a", "bad")
}

func TestACrashLoopThatIsReadyForAMomentCountsAsDown(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 2, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	// With no readiness probe a container is Ready for the two seconds that it runs, each five minutes.
	in.crashOn("0")
	for i := range 100 {
		in.pass(150 * time.Second)
		down := in.also(fake.Ready, func(s fake.Start) bool { return s.Pod.Name == fmt.Sprint("api-", i%2) })
		in.pass(2 * time.Second)
		down()
	}
	in.pass(time.Second)
	in.expectReady("api", "db/a", "bad bad")
}

func TestAValueThatIsNeverReadyIsLeftThoughADeployWasUnderWay(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/a", 1, "", "db")
	in.add("StatefulSet/b", 1, "", "db")
	in.Annotate("StatefulSet/b", "paused", "true")
	in.also(fake.Stalled, func(s fake.Start) bool { return s.Values["db/a"] == "wrong" })
	started := in.also(fake.Stalled, anyPod)
	in.Redeploy("StatefulSet/a")
	in.Set("db", "a", "wrong")
	in.Settle()
	in.pass(5 * time.Second)
	started()
	in.pass(time.Hour)
	in.Annotate("StatefulSet/b", "paused", "")
	in.pass(24 * time.Hour)
	in.expectReady("b", "db/a", "0")
	in.expectReady("a", "db/a", "0")
}

func TestAReaderThatIsDownGoesForwardAfterRenewals(t *testing.T) {
	in := newIncident(t)
	ca := clustertest.NewCA(t, "ca")
	renew := func() { in.Set("tls", ca.IssueAt(t, "leaf", in.Now(), 24*time.Hour).Data(ca)...) }
	renew()
	in.add("StatefulSet/api", 1, "", "db", "tls")
	in.halt()
	for range 2 {
		in.pass(16 * time.Hour)
		renew()
	}
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0")
	in.crashOn("0")
	in.pass(12 * time.Hour)
	in.expectReady("api", "db/a", "bad")
}

func TestReadersComeBackUpWhateverHappensDuringAnOutage(t *testing.T) {
	for name, event := range map[string]func(incident){
		"nothing":                func(incident) {},
		"the outage lasts 90m":   func(in incident) { in.pass(80 * time.Minute) },
		"retry":                  func(in incident) { in.must(nil, in.retry) },
		"another key is written": func(in incident) { in.Set("db", "a", "bad", "note", "x") },
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			for _, id := range []string{"StatefulSet/api", "StatefulSet/store"} {
				in.Deploy(id, "", fake.Mount("db", "a"))
			}
			in.pass(5 * time.Minute)
			in.halt()
			mend := in.also(fake.Crashing, anyPod)
			in.pass(10 * time.Minute)
			event(in)
			in.pass(time.Second)
			mend()
			in.pass(48 * time.Hour)
			if len(in.Running("")) != 2 {
				in.failf("%d of 2 are up", len(in.Running("")))
			}
		})
	}
}

func TestTheTriesOfBothValuesGrowFewer(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.halt()
	// The database is down for 6 hours. A new pod on the right password is Ready until its first query.
	born := map[string]time.Time{}
	in.also(fake.Crashing, func(s fake.Start) bool {
		uid := string(in.Get("Pod/" + s.Pod.Name).GetUID())
		if born[uid].IsZero() {
			born[uid] = in.Now()
		}
		return in.Now().Sub(born[uid]) >= 10*time.Second
	})
	for range 6 * 60 * 3 {
		in.pass(20 * time.Second)
	}
	if len(born) > 20 {
		t.Errorf("%d pods in 6 hours: %s", len(born), in.purposes("StatefulSet/api"))
	}
}

func TestEachStateComesToRestThroughRestartsAndGC(t *testing.T) {
	for _, id := range []string{"Deployment/api", "DaemonSet/api", "StatefulSet/api"} {
		for name, event := range map[string]func(incident){
			"halt": func(in incident) { in.Set("db", "a", "bad") },
			"both": func(in incident) { in.halt(); in.also(fake.Crashing, anyPod) },
			"zero": func(in incident) { in.scale(id, 0); in.Set("db", "a", "bad") },
			"soak": func(in incident) {
				in.Set("db", "a", "1")
				in.pass(9 * time.Second)
				in.scale(id, 5)
				in.pass(9 * time.Second)
				in.scale(id, 1)
			},
			"paused": func(in incident) { in.Patch(id, "spec: {paused: true}"); in.Set("db", "a", "bad") },
		} {
			t.Run(id+"/"+name, func(t *testing.T) {
				in := newIncident(t)
				in.add(id, 2, "", "db")
				in.add("StatefulSet/store", 2, "", "db")
				in.pass(2 * time.Hour)
				event(in)
				for range 60 {
					in.pass(3 * time.Minute)
					in.controller.Crash()
					in.must(func(s *cli.Session) { s.Ops.GC.MinAge = 0 }, func(s cli.Session) error { return s.GC(t.Context(), cli.Table) })
					start := in.Now()
					in.syncAnyhow()
					if d := in.Now().Sub(start); d > 15*time.Minute {
						t.Errorf("sync took %s", d)
					}
				}
				in.pass(24 * time.Hour)
				if out, _ := in.status(nil); strings.Contains(out, "is gone") {
					in.failf("gone")
				}
				in.expectNoWrite(func() { in.pass(time.Hour); in.controller.Crash(); in.pass(time.Hour); in.syncAnyhow() })
			})
		}
	}
}

func TestASecondBadValueDoesNotEndTheTriesOfTheFormerOne(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == "worse" })
	in.halt()
	mend := in.also(fake.Crashing, anyPod)
	in.pass(10 * time.Minute)
	mend()
	in.Set("db", "a", "worse")
	in.pass(24 * time.Hour)
	in.expectReady("api", "db/a", "0")
}

func TestAPauseDoesNotStrandAReaderOnItsFormerValue(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	// The database is taken down, and comes back with the new password.
	in.also(fake.Crashing, anyPod)
	in.pass(time.Minute)
	in.Set("db", "a", "1")
	in.pass(30 * time.Second)
	in.expectPinned("Deployment/api", "1")
	in.Annotate("Namespace/apps", "paused", "true")
	in.pass(10 * time.Minute)
	in.crashOn("0")
	in.pass(24 * time.Hour)
	in.expectReady("api", "db/a", "1 1")
	in.expectReady("store", "db/a", "1")
}

func TestARestartDuringTheOutageDoesNotEndTheWayForward(t *testing.T) {
	for _, id := range []string{"Deployment/api", "StatefulSet/api", "DaemonSet/api"} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(id, "/restart=", restart), func(t *testing.T) {
				in := newDebouncedIncident(t)
				in.add(id, 2, "", "db")
				in.halt()
				in.pass(2 * time.Hour)
				// The new password starts to work, and the old one is switched off.
				in.crashOn("0")
				in.pass(2 * time.Minute)
				if restart {
					in.Redeploy(id)
				}
				in.pass(48 * time.Hour)
				in.expectReady("api", "db/a", "bad bad")
			})
		}
	}
}

func TestADeploymentThatServesOnItsFormerValueIsPutBack(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	in.halt()
	in.pass(2 * time.Hour)
	mend := in.also(fake.Crashing, anyPod)
	in.pass(10 * time.Minute)
	mend()
	in.pass(48 * time.Hour)
	in.expectReady("web", "db/a", "0 0")
	in.expectPinned("Deployment/api", "0")
	in.expectPinned("Deployment/web", "0")
}

func TestABadValueDuringAnOutageIsHaltedAfterIt(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	mend := in.also(fake.Crashing, anyPod)
	in.pass(time.Minute)
	in.Set("db", "a", "bad")
	in.pass(3 * time.Minute)
	mend()
	in.pass(48 * time.Hour)
	in.expectReady("api", "db/a", "0 0")
	in.expectPinned("Deployment/api", "0")
	in.expectPinned("Deployment/web", "0")
}
