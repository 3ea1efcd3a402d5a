package roll_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestABadValueStopsAtTheFirstOfTwelve(t *testing.T) {
	w := pinnedWorld(t, deployments(12)...)
	w.rotate("bad", 0)
	w.drain()
	w.run(10 * time.Minute)
	w.expectGot("bad", "app00")
	w.expectRunning("", strings.TrimSpace(strings.Repeat("0 ", 12)))
	w.expectProblems(cluster.Halted)
	for _, part := range []string{"secret/db changed (a), written by operator", "Deployment/app00", "CrashLoopBackOff", "rolled back", "11 other", "kubectl keyturn retry -n apps secret/db"} {
		if message := w.syncer.Troubles()[0].Message; !strings.Contains(message, part) || regexp.MustCompile(`\bbad\b`).MatchString(message) {
			t.Errorf("the message lacks %q, or shows the value: %s", part, message)
		}
	}
	var events []string
	for _, event := range w.Events {
		events = append(events, string(event.Reason))
	}
	if got := strings.Join(events, " "); got != "Rolled Halted RolledBack" {
		t.Errorf("the Events are %s", got)
	}
	w.rotate("1", stage)
	w.expectRunning("", strings.TrimSpace(strings.Repeat("1 ", 12)))
	w.expectProblems()
}

func TestEachKindGoesBack(t *testing.T) {
	for id, want := range map[string]string{"StatefulSet/web": "0", "DaemonSet/web": "0 0"} {
		w := pinnedWorld(t, id)
		w.rotate("bad", 0)
		w.expectRunning("web", want)
	}
}

func TestOnlyThePodOnTheRevisionThatWasLeftIsDeleted(t *testing.T) {
	w := pinnedWorld(t, "StatefulSet/web")
	w.Patch("StatefulSet/web", "spec: {replicas: 3}")
	w.Settle()
	w.rotate("bad", time.Minute)
	if got := strings.Count(strings.Join(w.Writes(), ","), "delete Pod/"); got != 1 {
		t.Errorf("%d pods were deleted", got)
	}
	w.expectRunning("web", "0 0 0")

	// A plain follower's pods never are.
	plain := emptyWorld(t)
	plain.Set("db", "a", "0")
	plain.Deploy("StatefulSet/web", followDB, wholeDB)
	plain.run(time.Minute)
	plain.stall()
	plain.rotate("1", time.Minute)
	if plain.rotate("2", time.Minute); strings.Contains(strings.Join(plain.Writes(), ","), "delete Pod/") {
		t.Error("a plain follower's pod was deleted")
	}
}

func TestAPodThatCrashesAfterItWasReadyFailsItsStage(t *testing.T) {
	w := pinnedWorld(t, deployments(2)...)
	w.rotate("1", 20*time.Second)
	w.crashOn("1")
	w.run(time.Hour)
	w.expectGot("1", "app00")
	w.expectRunning("", "0 0")
}

func TestOnFailure(t *testing.T) {
	for policy, want := range map[string]struct {
		got      string
		wentBack bool
	}{"rollback": {"app00", true}, "halt": {"app00", false}, "continue": {"app00 app01", false}} {
		w := pinnedWorld(t, deployments(2)...)
		before := w.pin("Deployment/app00")
		w.Annotate(namespace, "on-failure", policy)
		w.rotate("bad", time.Minute)
		if w.expectGot("bad", want.got); (w.pin("Deployment/app00") == before) != want.wentBack {
			t.Errorf("with %s it went back: %v", policy, !want.wentBack)
		}
	}
}

func TestReadersThatAreHealthyOnTheNewValueStay(t *testing.T) {
	w := pinnedWorld(t, deployments(3)...)
	w.Annotate("Deployment/app02", "order", "1")
	w.Kubelet = func(start fake.Start) fake.PodState {
		return map[string]fake.PodState{"app01 1": fake.Crashing}[start.Workload+" "+start.Values["db/a"]]
	}
	w.rotate("1", 10*time.Minute)
	w.expectRunning("app00", "1")
	w.expectRunning("", "0 0 1")
}

func TestTheValueIsNotBlamedForWhatItCannotCause(t *testing.T) {
	for state, want := range map[fake.PodState]string{fake.NoImage: "app01", fake.Stalled: ""} {
		w := pinnedWorld(t, deployments(2)...)
		w.Kubelet = func(start fake.Start) fake.PodState {
			return map[string]fake.PodState{"app00 1": state}[start.Workload+" "+start.Values["db/a"]]
		}
		w.rotate("1", 11*time.Minute)
		w.expectGot("1", want)
	}
}

func TestARejectionIsTriedAgainTwice(t *testing.T) {
	w := pinnedWorld(t, deployments(2)...)
	tries := func() int { return strings.Count(w.Started("app00", "db/a"), "bad") }
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{14 * time.Minute, 1}, {2 * time.Minute, 2}, {58 * time.Minute, 2}, {2 * time.Minute, 3}, {100 * time.Hour, 3}} {
		if w.rotate("bad", step.after); tries() != step.want {
			t.Fatalf("at %s it has been tried %d times, want %d", w.Now(), tries(), step.want)
		}
	}
	w.expectGot("bad", "app00")

	// The credential has come into force by the second try.
	w = pinnedWorld(t, deployments(2)...)
	w.rotate("bad", time.Minute)
	w.Kubelet = nil
	w.run(15 * time.Minute)
	w.expectRunning("", "bad bad")
	w.expectProblems()
}

func TestAFailureThatTookTheLastReadyPodIsNotTriedAgain(t *testing.T) {
	w := pinnedWorld(t, "StatefulSet/web")
	w.rotate("bad", 100*time.Hour)
	w.expectStarts("bad 0")
}

func TestAHaltEndsWhenTheFailedWorkloadTurnsHealthy(t *testing.T) {
	w := pinnedWorld(t, deployments(2)...)
	w.Annotate(namespace, "on-failure", "halt")
	w.rotate("bad", time.Hour)
	w.Kubelet = nil
	w.run(stage)
	w.expectRunning("", "bad bad")
}

func TestTwoSecretsThatOnlyWorkTogether(t *testing.T) {
	w := pinnedWorld(t)
	w.Set("tls", "a", "0")
	for _, id := range deployments(2) {
		w.Deploy(id, "", wholeDB+","+wholeTLS)
	}
	w.adopt()
	w.Kubelet = func(start fake.Start) fake.PodState {
		return map[bool]fake.PodState{false: fake.Crashing}[start.Values["db/a"] == start.Values["tls/a"]]
	}
	w.rotate("1", time.Minute)
	w.expectRunning("", "0 0")
	w.Set("tls", "a", "1")
	w.run(stage)
	w.expectRunning("", "1 1")
}

func TestAnOldPasswordThatIsSwitchedOffWhileARollWaits(t *testing.T) {
	w := pinnedWorld(t, deployments(3)...)
	w.Annotate("Deployment/app01", "window", "Sun 12:00-13:00")
	w.rotate("1", time.Second)
	w.crashOn("0")
	w.run(0)
	w.expectRunning("", "1 1 1")

	// One that failed on the new value itself does not go there again for that.
	w = pinnedWorld(t, deployments(2)...)
	w.rotate("bad", time.Minute)
	w.crashOn("0")
	w.run(time.Minute)
	w.expectRunning("app00", "")
	w.expectRunning("app01", "bad")
}

func TestIfTheWayBackFailsTooItGoesForward(t *testing.T) {
	w := pinnedWorld(t, "StatefulSet/web")
	w.id = "StatefulSet/web"
	w.Kubelet = func(fake.Start) fake.PodState {
		return map[bool]fake.PodState{true: fake.Crashing}[len(w.Starts) > 0 || len(w.Running("")) == 0]
	}
	w.rotate("1", 50*time.Second)
	w.expectStarts("1 0 1")
	// The cause may be neither value, so it tries the former one nine times more.
	w.run(day)
	w.expectStarts("1 0 1" + strings.Repeat(" 0 1", 9))
	w.Kubelet = nil
	w.run(time.Minute)
	w.expectRunning("web", "1")
	w.expectProblems()
}

func TestNothingRollsBackOntoAnExpiredCertificate(t *testing.T) {
	ca := clustertest.NewCA(t, "ca")
	old, leaf := ca.IssueAt(t, "web", fake.Epoch, day), ca.IssueAt(t, "web", fake.Epoch, 90*day)
	w := pinnedWorld(t)
	w.Set("db", "a", "0", "tls.crt", old.Certificate, "tls.key", old.Key)
	w.Deploy(web, "", wholeDB)
	w.adopt()
	before := w.pin(web)
	w.run(2 * day)
	w.Set("db", "a", "bad", "tls.crt", leaf.Certificate, "tls.key", leaf.Key)
	w.run(time.Hour)
	if w.expectProblems(cluster.CertificateExpiring, cluster.Halted); w.pin(web) == before || !strings.Contains(w.syncer.Troubles()[1].Message, "cannot go back") {
		t.Errorf("it has the pins %s, and the problems %v", w.pin(web), w.syncer.Troubles())
	}
}
