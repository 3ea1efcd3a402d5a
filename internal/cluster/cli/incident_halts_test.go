package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestAPassingFaultDuringAHaltLeavesNoReaderOnTheBadValue(t *testing.T) {
	for name, fault := range map[string]func(fake.Start) bool{
		"the database restarts":    func(fake.Start) bool { return true },
		"one pod is out of memory": func(start fake.Start) bool { return start.Pod.Name == "store-2" },
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			in.add("Deployment/api", 2, "", "db")
			in.add("StatefulSet/store", 3, "", "db")
			in.halt()
			mend := in.also(fake.Crashing, fault)
			in.pass(time.Minute)
			mend()
			in.pass(3 * time.Hour)
			in.expectReady("api", "db/a", "0 0")
			in.expectReady("store", "db/a", "0 0 0")
		})
	}
}

func TestARenewalDoesNotCarryAHaltedPasswordAlong(t *testing.T) {
	in := newIncident(t)
	ca := clustertest.NewCA(t, "ca")
	renew := func() { in.Set("tls", ca.IssueAt(t, "leaf", in.Now(), 24*time.Hour).Data(ca)...) }
	renew()
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db", "tls")
	in.add("StatefulSet/store", 1, "", "db", "tls")
	in.halt()
	in.pass(16 * time.Hour)
	renew()
	in.pass(time.Hour)
	in.expectReached("bad", "api")
	in.expectReady("store", "db/a", "0")
	in.expectReady("store", "tls/tls.crt", string(in.Data("Secret/tls")["tls.crt"]))
}

func TestAValueThatTookTheLastPodIsNotTriedAgain(t *testing.T) {
	in := newIncident(t)
	in.Set("flags", "f", "0")
	in.add("StatefulSet/store", 1, "", "db", "flags")
	in.Set("db", "a", "bad")
	in.pass(5 * time.Minute)
	for i := range 5 {
		in.Set("flags", "f", fmt.Sprint(i+1))
		in.pass(time.Hour)
	}
	// One more try may show whether flags was the missing half.
	if started := in.Started("store", "db/a"); strings.Count(started, "bad") > 2 {
		in.failf("its only pod started on %s", started)
	}
}

func TestAHaltDoesNotSpreadToAnotherSecret(t *testing.T) {
	in := newIncident(t)
	in.Set("token", "t", "0")
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("Deployment/web", 2, "", "token")
	in.halt()
	in.Set("token", "t", "1")
	in.pass(24 * time.Hour)
	in.expectReady("web", "token/t", "1 1")
	in.expectReady("api", "token/t", "1 1")
	in.expectReady("api", "db/a", "0 0")
}

func TestABadValueThatGoesAlongWithARetryStopsThereToo(t *testing.T) {
	in := newIncident(t)
	in.Set("token", "t", "0")
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("StatefulSet/store", 1, "", "token")
	in.also(fake.Crashing, func(start fake.Start) bool { return start.Values["token/t"] == "wrong" })
	in.halt()
	in.Set("token", "t", "wrong")
	in.pass(24 * time.Hour)
	if started := in.Started("store", "token/t"); strings.Contains(started, "wrong") {
		in.failf("store started on %s", started)
	}
	in.expectReady("api", "token/t", "0 0")
}

func TestAHaltOutlastsWhatIsDoneToTheFirstReader(t *testing.T) {
	for name, event := range map[string]func(incident){
		"scaled to zero": func(in incident) { in.scale("Deployment/api", 0) },
		"paused":         func(in incident) { in.Patch("Deployment/api", "spec: {paused: true}") },
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			in.Annotate("Namespace/apps", "on-failure", "halt")
			in.add("Deployment/api", 2, "", "db")
			in.add("StatefulSet/store", 1, "", "db")
			in.halt()
			event(in)
			in.pass(5 * time.Minute)
			in.expectReady("store", "db/a", "0")
		})
	}
}

func TestStatusNamesANewWorkloadThatCrashesOnAHaltedValue(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.halt()
	in.add("Deployment/new", 2, "", "db")
	if out, _ := in.status(nil); len(in.Running("new")) == 0 && strings.Contains(out, "1 other reader is not rolled") {
		in.failf("new is down on the value, and is counted as spared")
	}
}

func TestUnboundPodsAreRepairedDuringAHalt(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db")
	in.halt()
	in.NoAdmission = true
	in.evict("web")
	in.pass(time.Minute)
	in.NoAdmission = false
	in.pass(24 * time.Hour)
	in.expectReady("web", "db/a", "0 0")
}

func TestUnboundPodsDoNotSendTheFirstReaderForward(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.halt()
	in.NoAdmission = true
	in.evict("api")
	in.pass(6 * time.Minute)
	in.NoAdmission = false
	in.pass(24 * time.Hour)
	in.expectPinned("Deployment/api", "0")
	in.expectReady("api", "db/a", "0 0")
}

func TestAGoodValueMendsARevokeDuringAHalt(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", "leaked-password")
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.halt()
	if out, gone, _ := in.revoke(nil, cli.Revocation{KeepCurrent: true}); in.pinnedTo("Deployment/api") == "leaked-password" {
		t.Errorf("api is still on the leaked value, and revoke says gone=%t:\n%s", gone, out)
	}
	in.pass(3 * time.Hour)
	in.Set("db", "a", "good-password")
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "good-password good-password")
	in.expectReady("store", "db/a", "good-password")
}

func TestAnUndoOntoTheHaltedValueDoesNotEndTheHalt(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.halt()
	in.Undo("Deployment/api")
	in.pass(time.Minute)
	in.expectReached("bad", "api")
	in.expectPinned("Deployment/api", "0")
	if out, _ := in.status(nil); !strings.Contains(out, "tries again by itself at 2030-01-01T00:26") {
		t.Errorf("the halt is not the first one:\n%s", out)
	}
}

func TestStatusSaysThatAReaderIsDownOnItsFormerValueToo(t *testing.T) {
	in := newIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.halt()
	in.crashOn("0")
	in.pass(time.Minute)
	if out, _ := in.status(nil); !strings.Contains(out, "It has no Ready pod, so keyturn tries its other value at 2030-01-01T00:13") {
		t.Error(out)
	}
}

func TestAHaltNamesAReaderThatNoPinProtects(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/spared", 2, "", "db")
	in.add("Deployment/web", 2, "keyturn.dev/ignore: db", "db")
	in.halt()
	if out, _ := in.status(nil); !strings.Contains(out, "With no pin, any pod that starts gets that value in Deployment/web\n") {
		t.Error(out)
	}
}

func TestAGoodValueDoesNotWaitForTheHaltOfAnotherSecret(t *testing.T) {
	for _, id := range []string{"Deployment/web", "StatefulSet/api"} {
		t.Run(id, func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.Set("token", "t", "0")
			_, name, _ := strings.Cut(id, "/")
			if name == "web" {
				in.add("Deployment/api", 2, "", "db")
			}
			in.add(id, 1, "", "db", "token")
			in.halt()
			last := "0"
			if name == "api" {
				in.Set("token", "t", "1")
				in.pass(time.Hour)
				last = "1"
			}
			in.Set("token", "t", "2")
			in.pass(2 * time.Hour)
			in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["token/t"] == last })
			in.pass(48 * time.Hour)
			in.expectReady(name, "token/t", "2")
		})
	}
}

func TestStatusNamesNoRetryInThePast(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.halt()
	in.closeWindow("Deployment/api")
	in.pass(48 * time.Hour)
	if out, _ := in.status(nil); strings.Contains(out, "tries again by itself") || !strings.Contains(out, "next try waits: its keyturn.dev/window next opens") {
		in.failf("it is %s", in.Now())
	}
}
