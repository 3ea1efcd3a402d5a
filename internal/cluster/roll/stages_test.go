package roll_test

import (
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestTheFirstStageGoesAloneAndSoaks(t *testing.T) {
	w := pinnedWorld(t, deployments(3)...)
	w.rotate("1", 29*time.Second)
	w.expectGot("1", "app00")
	w.expectWait("Deployment/app01", cluster.AwaitingStage)
	w.run(2 * time.Second)
	w.expectGot("1", "app00 app01 app02")
}

func TestTheReaderThatRisksLeastGoesFirst(t *testing.T) {
	ids := []string{"StatefulSet/a", "DaemonSet/b", "Deployment/c", "Deployment/d"}
	for i, want := range []string{"a", "b", "c", "d"} {
		w := pinnedWorld(t, ids[:i+1]...)
		if i >= 2 {
			w.Patch("Deployment/c", "spec: {strategy: {type: Recreate}}")
			w.Settle()
		}
		w.rotate("1", time.Second)
		w.expectGot("1", want)
	}
}

func TestOneThatCanProveNothingIsNotChosen(t *testing.T) {
	const first = "Deployment/app00"
	for name, spoil := range map[string]func(*world){
		"no replicas":        func(w *world) { w.Patch(first, "spec: {replicas: 0}") },
		"paused":             func(w *world) { w.Annotate(first, "paused", "true") },
		"a paused rollout":   func(w *world) { w.Patch(first, "spec: {paused: true}") },
		"outside its window": func(w *world) { w.Annotate(first, "window", "Sun 12:00-13:00") },
		"unhealthy": func(w *world) {
			w.Kubelet = func(start fake.Start) fake.PodState {
				return map[string]fake.PodState{"app00": fake.NoImage}[start.Workload]
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pinnedWorld(t, deployments(3)...)
			before := w.pin(first)
			spoil(w)
			w.Settle()
			w.rotate("1", time.Second)
			if w.expectGot("1", "app01"); w.pin(first) != before {
				t.Error("it has moved before the value was proved")
			}
		})
	}
}

func TestIfNoneCanProveAnythingTheyGoOneAtATime(t *testing.T) {
	w := pinnedWorld(t, deployments(2)...)
	w.Kubelet = func(fake.Start) fake.PodState { return fake.NoImage }
	w.Settle()
	before := w.pin("Deployment/app01")
	if w.rotate("1", 9*time.Minute); w.pin("Deployment/app00") == before || w.pin("Deployment/app01") != before {
		t.Fatal("want the first moved, and not the second")
	}
	if w.run(2 * time.Minute); w.pin("Deployment/app01") == before {
		t.Error("the second never moves")
	}
}

func TestAReaderProvesOnlyTheKeysThatItReads(t *testing.T) {
	w := pinnedWorld(t)
	w.Set("db", "a", "0", "user", "0")
	w.Deploy("Deployment/app00", "", fake.Mount("db", "user"))
	w.Deploy("Deployment/app01", "", wholeDB)
	w.Deploy("Deployment/app02", "", wholeDB)
	w.adopt()
	w.Set("db", "a", "bad", "user", "1")
	w.run(10 * time.Minute)
	w.expectGot("bad", "app01")
}

func TestStatedOrders(t *testing.T) {
	order := func(id, n string) string { return id + ` keyturn.dev/order: "` + n + `"` }
	w := pinnedWorld(t, order("Deployment/a", "1"), order("Deployment/b", "1"), "Deployment/c", "Deployment/d", order("StatefulSet/e", "-1"))
	w.Annotate("StatefulSet/e", "paused", "true")
	w.rotate("1", time.Hour)
	w.expectGot("1", "")
	w.Annotate("StatefulSet/e", "paused", "")
	for _, want := range []string{"e", "e c", "e c d", "e c d a b"} {
		w.run(time.Second)
		w.expectGot("1", want)
		w.run(30 * time.Second)
	}
}

func TestPlainFollowersGoInStagesOnlyIfTheyStateAnOrder(t *testing.T) {
	w := emptyWorld(t)
	w.Set("db", "a", "0")
	for id, annotations := range map[string]string{"Deployment/a": `keyturn.dev/order: "2"`, "Deployment/b": `keyturn.dev/order: "1"`, "Deployment/c": ""} {
		w.Deploy(id, followDB+", "+annotations, wholeDB)
	}
	w.run(time.Minute)
	w.rotate("1", time.Second)
	w.expectRunning("", "0 1 1")
	w.expectRunning("a", "0")
	w.run(stage)
	w.expectRunning("a", "1")
}

func TestAClientThatFailsBeforeItsServerIsToldHowToPutThatFirst(t *testing.T) {
	w := pinnedWorld(t, web, "StatefulSet/db")
	w.Kubelet = func(start fake.Start) fake.PodState {
		if servers := w.Running("db"); start.Workload == "web" && len(servers) > 0 && servers[0].Values["db/a"] != start.Values["db/a"] {
			return fake.Crashing
		}
		return fake.Ready
	}
	w.rotate("1", time.Minute)
	w.expectProblems(cluster.Halted)
	if message := w.syncer.Troubles()[0].Message; !strings.Contains(message, "kubectl annotate -n apps statefulset/db keyturn.dev/order=-1") {
		t.Fatalf("the message is %s", message)
	}
	w.Annotate("StatefulSet/db", "order", "-1")
	clustertest.Must(t, w.syncer.Rewrite(t.Context(), w.step(), w.step().Retrying(w.step().Objects[0].ID)))
	w.run(time.Minute)
	w.expectRunning("", "1 1")
	w.expectProblems()
}

func TestWindows(t *testing.T) {
	// The clock starts at midnight on a Tuesday.
	w := pinnedWorld(t, web, "Deployment/own")
	w.Annotate(namespace, "window", "Tue 23:00-01:00")
	w.Annotate("Deployment/own", "window", "12:00-13:00")
	w.rotate("1", 11*time.Hour)
	if w.expectWait(web, cluster.OutsideWindow); !strings.Contains(w.step().Wait.Message, "2030-01-01T23:00:00Z") {
		t.Errorf("the message is %s", w.step().Wait.Message)
	}
	w.expectProblems()
	w.run(11 * time.Hour)
	w.expectGot("1", "own")
	w.run(2*time.Hour + 30*time.Minute)
	w.expectGot("1", "own web")

	// A rollback does not wait for the next one.
	w.Kubelet = nil
	w.rotate("bad", time.Second)
	w.Annotate(namespace, "window", "Sun 12:00-13:00")
	w.crashOn("bad")
	w.run(time.Second)
	w.expectRunning("web", "1")
}

func TestAMalformedSettingHoldsTheRoll(t *testing.T) {
	for _, c := range [][3]string{{web, "window", "at night"}, {web, "order", "first"}, {namespace, "on-failure", "panic"}} {
		w := pinnedWorld(t, web)
		w.Annotate(c[0], c[1], c[2])
		w.rotate("1", time.Hour)
		w.expectWait(web, cluster.BadAnnotation)
		w.expectProblems(cluster.BadAnnotation)
	}
}

func TestACertificateThatWouldExpireDoesNotWaitForAWindow(t *testing.T) {
	ca := clustertest.NewCA(t, "ca")
	for lifetime, want := range map[time.Duration]int{5 * day: 2, 7 * day: 1} {
		w := tlsWorld(t, ca.IssueAt(t, "web", fake.Epoch, lifetime))
		w.Annotate(web, "window", "Sun 00:00-01:00")
		leaf := ca.IssueAt(t, "web", fake.Epoch, 90*day)
		w.Set("tls", "tls.crt", leaf.Certificate, "tls.key", leaf.Key)
		if w.run(time.Hour); len(w.Starts) != want {
			t.Errorf("with a certificate for %s there were %d starts, want %d", lifetime, len(w.Starts), want)
		}
	}
}

func TestForcePassesStagesWindowsAndHaltsButNoPause(t *testing.T) {
	w := pinnedWorld(t, deployments(3)...)
	w.rotate("bad", time.Minute)
	w.Annotate("Deployment/app01", "window", "Sun 12:00-13:00")
	w.Annotate("Deployment/app02", "paused", "true")
	w.Kubelet, w.syncer.Roll.Force = nil, true
	w.syncer.Crash()
	w.run(time.Second)
	w.expectRunning("", "0 bad bad")
	w.syncer.Roll.IgnorePause = true
	w.run(time.Second)
	w.expectRunning("", "bad bad bad")
}
