package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestAStatedOrderIsWaitedForWhateverHappensToTheServer(t *testing.T) {
	for name, event := range map[string]func(incident){
		"a key that nobody reads is written": func(in incident) { in.Set("db", "a", "1", "note", "x") },
		"its roll is undone":                 func(in incident) { in.Undo("StatefulSet/server") },
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			in.Deploy("StatefulSet/server", "keyturn.dev/order: '1'", fake.Mount("db", "a"))
			in.Deploy("Deployment/api", "keyturn.dev/order: '2'", fake.Mount("db", "a"))
			in.Deploy("Deployment/web", "keyturn.dev/order: '2'", fake.Mount("db", "a"))
			in.pass(5 * time.Minute)
			in.also(fake.Stalled, func(start fake.Start) bool { return start.Workload == "server" && start.Values["db/a"] == "1" })
			in.Set("db", "a", "1")
			in.pass(time.Minute)
			in.expectReached("1", "")
			event(in)
			in.pass(time.Minute)
			in.expectReached("1", "")
		})
	}
}

func TestOnlyPodsThatSoakedOnAValueProveIt(t *testing.T) {
	for name, event := range map[string]func(incident){
		"a new workload is pinned": func(in incident) { in.Deploy("Deployment/new", "", fake.Mount("db")) },
		"the first gains a Secret": func(in incident) {
			in.Set("token", "t", "0")
			in.Deploy("Deployment/api", "", fake.Mount("db")+", "+fake.Mount("token"))
		},
		"the first is scaled down and up": func(in incident) {
			in.scale("Deployment/api", 0)
			in.pass(time.Second)
			in.scale("Deployment/api", 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := newIncident(t)
			for _, id := range []string{"Deployment/api", "Deployment/web", "StatefulSet/store"} {
				in.add(id, 2, "", "db")
			}
			// Pods are Ready on it for 20 seconds.
			in.Set("db", "a", "late")
			in.pass(5 * time.Second)
			event(in)
			in.pass(15 * time.Second)
			in.crashOn("late")
			in.pass(5 * time.Minute)
			if started := in.Started("store", "db/a"); strings.Contains(started, "late") {
				in.failf("store started on %s", started)
			}
		})
	}
}

func TestAStatefulSetBehindItsPartitionProvesNothing(t *testing.T) {
	in := newIncident(t)
	for _, id := range []string{"StatefulSet/a", "StatefulSet/b", "StatefulSet/c"} {
		in.add(id, 2, "", "db")
	}
	in.Patch("StatefulSet/a", "spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}}")
	in.pass(time.Minute)
	// The cluster in memory knows no partition, so its controllers stay still and no time passes.
	in.controller.Roll.Soak = 0
	in.Set("db", "a", "bad")
	for range 3 {
		in.controller.Sync()
		in.Patch("StatefulSet/a", fmt.Sprintf("status: {observedGeneration: %d, updateRevision: next, updatedReplicas: 0}", in.Get("StatefulSet/a").GetGeneration()))
	}
	in.expectPinned("StatefulSet/b", "bad")
	in.expectPinned("StatefulSet/c", "0")
}

func TestAPinOfWhatIsNoLongerReadGoesWithLivePin(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 1, "", "db")
	in.add("Deployment/api", 1, "")
	in.Annotate("Namespace/apps", "live-pin", "")
	in.pass(time.Hour)
	in.expectPinned("Deployment/api", "")
}

func TestAWildcardDoesNotPinAnEmptySecret(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	// An operator makes it again, and fills it later.
	in.Remove("Secret/db")
	in.Set("db")
	in.pass(time.Minute)
	for _, id := range in.IDs("Secret") {
		if strings.HasPrefix(id, "Secret/db-") && len(in.Data(id)) == 0 {
			in.failf("%s is an empty copy", id)
		}
	}
}

func TestASecondSecretDoesNotTakeTheBlameForTheFirst(t *testing.T) {
	in := newIncident(t)
	in.Set("token", "t", "0")
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("StatefulSet/store", 1, "", "db")
	slow := in.also(fake.Stalled, func(s fake.Start) bool { return s.Values["db/a"] == "bad" })
	in.Set("db", "a", "bad")
	in.pass(10 * time.Second)
	in.Set("token", "t", "1")
	in.pass(10 * time.Second)
	slow()
	in.pass(3 * time.Hour)
	in.expectReached("bad", "api")
}

func TestHistorySaysWhenItIsCutShort(t *testing.T) {
	in := newIncident(t)
	history := func(s cli.Session) error { return s.History(t.Context(), cli.Subject{Object: db}, cli.Table) }
	in.add("Deployment/api", 1, "", "db")
	in.expectLines(in.must(nil, history), 0, "Only the last")
	for i := range 20 {
		in.Set("db", "a", fmt.Sprint(i+1))
		in.pass(time.Hour)
	}
	in.expectLines(in.must(nil, history), 1, "Only the last 20 are shown")
}

func TestAnOldRollIsNoProofOfAValueThatComesBack(t *testing.T) {
	in := newDebouncedIncident(t)
	for _, id := range []string{"Deployment/batch", "StatefulSet/a", "StatefulSet/b", "StatefulSet/c"} {
		in.add(id, 1, "", "db")
	}
	in.Set("db", "a", "1")
	in.pass(30 * 24 * time.Hour)
	in.closeWindow("Deployment/batch")
	in.Set("db", "a", "2")
	in.pass(24 * time.Hour)
	// The old password is switched off, which an open connection survives. Then a revert brings it back.
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == "1" && s.Workload != "batch" })
	since := len(in.Starts)
	in.Set("db", "a", "1")
	in.pass(5 * time.Minute)
	var got []string
	for _, s := range in.Starts[since:] {
		if s.Values["db/a"] == "1" && !slices.Contains(got, s.Workload) {
			got = append(got, s.Workload)
		}
	}
	if len(got) > 1 {
		in.failf("the dead password reached %v", got)
	}
}

func TestAValueThatWasUndoneOnTheFirstReaderGoesNoFurther(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.also(fake.Stalled, holding("db/a", "wrong"))
	in.Set("db", "a", "wrong")
	in.pass(3 * time.Minute)
	in.Undo("Deployment/api")
	in.pass(5 * time.Minute)
	in.expectReady("store", "db/a", "0")
	in.expectProblems(1, "StalePods", "Deployment/api tried secret/db first", "kubectl keyturn retry")

	in.Set("db", "a", "1")
	in.pass(5 * time.Minute)
	in.expectReady("store", "db/a", "1")
}

func TestASecondWriteGoesToTheSameFirstReader(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.also(fake.Stalled, func(s fake.Start) bool { return s.Values["db/a"] != "0" })
	in.Set("db", "a", "wrong")
	in.pass(3 * time.Minute)
	in.Set("db", "a", "wrong again")
	in.pass(5 * time.Minute)
	in.expectReady("store", "db/a", "0")
}

func TestAFirstReaderThatCannotStartPodsDoesNotStarveTheOthers(t *testing.T) {
	for _, every := range []time.Duration{5 * time.Minute, 9 * time.Minute} {
		t.Run(every.String(), func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.add("Deployment/api", 2, "", "db")
			in.add("Deployment/web", 2, "", "db")
			since := in.Now()
			in.also(fake.NoImage, func(s fake.Start) bool { return s.Workload == "api" && in.age(s) <= in.Now().Sub(since) })
			for i := range 5 {
				in.Set("db", "a", fmt.Sprint(i+1))
				in.pass(every)
			}
			if in.pinnedTo("Deployment/web") == "0" {
				in.failf("web got none of 5 good values")
			}
		})
	}
}

func TestAnOldRollIsNoProofForReadersThatCameLater(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/batch", 1, "", "db")
	in.Set("db", "a", "1")
	in.pass(30 * 24 * time.Hour)
	in.closeWindow("Deployment/batch")
	in.Set("db", "a", "2")
	in.pass(time.Hour)
	for _, id := range []string{"StatefulSet/a", "StatefulSet/b", "StatefulSet/c"} {
		in.add(id, 1, "", "db")
	}
	in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] == "1" && s.Workload != "batch" })
	in.Set("db", "a", "1")
	in.pass(5 * time.Minute)
	in.expectReached("1", "a batch")
}
