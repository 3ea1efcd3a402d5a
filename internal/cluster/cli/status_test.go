package cli_test

import (
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

// newDebouncing has api live-pinned and log following, under a controller with the default debounce.
func newDebouncing(t *testing.T) incident {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("logs", "a", "0")
	in.Annotate("Secret/logs", "pin", "false")
	in.Deploy("Deployment/log", "keyturn.dev/follow: logs", fake.Mount("logs"))
	in.pass(time.Minute)
	return in
}

func TestStatusSeesNoProblemWhileTheControllerDebounces(t *testing.T) {
	for secret, workload := range map[string]string{"db": "Deployment/api", "logs": "Deployment/log"} {
		t.Run(secret, func(t *testing.T) {
			in := newDebouncing(t)
			in.Set(secret, "a", "1")
			in.expectProblems(0, workload, "pending: Debouncing") // before the controller has seen it
			for _, value := range []string{"2", "3", "4", "5", "6"} {
				in.pass(4 * time.Second)
				in.Set(secret, "a", value)
				in.expectProblems(0, workload, "pending: Debouncing")
			}
			in.pass(time.Minute)
			in.expectProblems(0, workload, "in sync")
		})
	}
}

func TestStatusSeesNoProblemOnceAGoodValueEndsAHalt(t *testing.T) {
	in := newDebouncing(t)
	in.halt()
	in.Set("db", "a", "1")
	in.expectProblems(0, "Deployment/api", "pending: Debouncing")
}

func TestStatusReportsStalePodsWhenNoControllerActs(t *testing.T) {
	in := newDebouncing(t)
	in.Set("db", "a", "1")
	in.pass(time.Second)
	in.Sleep(15 * time.Second)
	in.expectProblems(1, "Deployment/api", "StalePods")

	// Where only sync runs, nothing is on its way.
	in.sync(nil)
	in.Sleep(time.Minute)
	in.Set("db", "a", "2")
	in.expectProblems(1, "Deployment/api", "StalePods")
}

func TestAnotherDebounceIsWorthNoWrite(t *testing.T) {
	in := newDebouncing(t)
	writes := len(in.Writes())
	in.sync(nil)
	in.controller.Crash()
	in.controller.Roll.Debounce = time.Minute
	in.pass(time.Hour)
	if made := in.Writes()[writes:]; len(made) > 0 {
		t.Errorf("at rest they wrote %q", made)
	}
}

func TestStatusGivesTheControllerAMomentBetweenStages(t *testing.T) {
	in := newDebouncing(t)
	in.add("Deployment/web", 2, "", "db")
	in.Set("db", "a", "1")
	in.pass(30 * time.Second)
	in.expectProblems(0, "Deployment/web", "pending: AwaitingStage")
	in.Sleep(8 * time.Second)
	in.expectProblems(0, "Deployment/web", "pending: AwaitingSync")
	in.Sleep(10 * time.Second)
	in.expectProblems(1, "Deployment/web", "StalePods")
}

func TestStatusSeesThatTheControllerIsGone(t *testing.T) {
	for _, busy := range []string{"nothing", "another key", "the same key"} {
		t.Run(busy, func(t *testing.T) {
			in := newDebouncedIncident(t)
			in.Set("db", "a", "0", "b", "0")
			in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
			in.pass(5 * time.Minute)
			in.Set("db", "a", "1", "b", "0")
			for i := range 6 {
				in.Sleep(time.Hour)
				switch busy {
				case "another key":
					in.Set("db", "a", "1", "b", fmt.Sprint(i+1))
				case "the same key":
					in.Set("db", "a", fmt.Sprint(i+2), "b", "0")
				}
			}
			in.Sleep(20 * time.Second)
			in.expectProblems(1, "Deployment/api", "StalePods")
		})
	}
}
