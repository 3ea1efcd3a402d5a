package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// incident is a namespace that live-pins its Secrets, with a controller. Pods crash on the value "bad" of db.
type incident struct {
	terminal
	controller *fake.Syncer
}

func newIncident(t *testing.T) incident {
	term := fleet(t, 0)
	term.Annotate("Namespace/apps", "live-pin", "secret/*")
	term.crashOn("bad")
	return incident{term, term.NewSyncer()}
}

// add deploys a workload that mounts some Secrets, and lets it be pinned.
func (in incident) add(id string, replicas int, annotations string, secrets ...string) {
	var volumes []string
	for _, name := range secrets {
		volumes = append(volumes, fake.Mount(name))
	}
	in.Deploy(id, annotations, strings.Join(volumes, ", "))
	in.scale(id, replicas)
	in.pass(5 * time.Minute)
}

func (in incident) pass(period time.Duration) { in.controller.Run(period) }

func (in incident) scale(id string, replicas int) {
	in.Patch(id, fmt.Sprintf("spec: {replicas: %d}", replicas))
	in.Settle()
}

// also gives the pods that match a state, whatever their values, until it is undone.
func (in incident) also(state fake.PodState, match func(fake.Start) bool) (undo func()) {
	former := in.Kubelet
	in.Kubelet = func(start fake.Start) fake.PodState {
		if match(start) {
			return state
		}
		return former(start)
	}
	return func() { in.Kubelet = former }
}

// pinnedTo returns the key a of the copy of db that a workload's template names.
func (in incident) pinnedTo(id string) string {
	pins := refs.Object(in.Get(id).Object).Get("spec", "template", "metadata", "annotations", marks.Pins).Text()
	_, rest, _ := strings.Cut(pins, "secret/db=")
	suffix, _, _ := strings.Cut(rest, ",")
	return string(in.Data("Secret/db-" + suffix)["a"])
}

func (in incident) failf(format string, args ...any) {
	in.t.Helper()
	out, _ := in.status(nil)
	in.t.Errorf(format+"; status says:\n%s", append(args, out)...)
}

func (in incident) expectPinned(id, want string) {
	in.t.Helper()
	if got := in.pinnedTo(id); got != want {
		in.failf("%s is pinned to %q, want %q", id, got, want)
	}
}

// expectReady compares one value of each Ready pod of a workload.
func (in incident) expectReady(workload, value, want string) {
	in.t.Helper()
	var got []string
	for _, start := range in.Running(workload) {
		got = append(got, start.Values[value])
	}
	if strings.Join(got, " ") != want {
		in.failf("the Ready pods of %s hold %q of %s, want %q", workload, got, value, want)
	}
}

// expectReached compares the workloads that have started a pod on a value of db.
func (in incident) expectReached(value, want string) {
	in.t.Helper()
	var got []string
	for _, start := range in.Starts {
		if start.Values["db/a"] == value {
			got = append(got, start.Workload)
		}
	}
	slices.Sort(got)
	if got = slices.Compact(got); strings.Join(got, " ") != want {
		in.failf("%q reached %q, want %q", value, got, want)
	}
}

func (in incident) halt() {
	in.t.Helper()
	in.Set("db", "a", "bad")
	in.pass(2 * time.Minute)
	in.expectReached("bad", "api")
}

func anyPod(fake.Start) bool { return true }

func (in incident) purposes(id string) string {
	var out []string
	for _, r := range in.controller.Step(in.Key(id)).Baseline.History {
		out = append(out, fmt.Sprintf("%s %s:%s", r.Started.Format("01-02T15:04"), r.Purpose, r.Outcome))
	}
	return strings.Join(out, ", ")
}

func (in incident) evict(workload string) {
	for _, id := range in.IDs("Pod") {
		if strings.HasPrefix(id, "Pod/"+workload+"-") {
			in.Remove(id)
		}
	}
	in.Settle()
}

// syncAnyhow runs a sync, which may rightly exit 1 for a roll that fails.
func (in incident) syncAnyhow() {
	if out, err := in.trySync(); err != nil && !strings.Contains(err.Error(), "failed") {
		in.t.Errorf("sync ended in %v, after:\n%s", err, out)
	}
}

// newDebouncedIncident has a debounce, as a controller does.
func newDebouncedIncident(t *testing.T) incident {
	in := newIncident(t)
	in.controller.Roll.Debounce = 5 * time.Second
	return in
}

// ship deploys an image, which the annotation stands for.
func (in incident) ship(id, image string) {
	in.Patch(id, fmt.Sprintf("spec: {template: {metadata: {annotations: {image: %s}}}}", image))
	in.Settle()
}

func (in incident) runs(image string) func(fake.Start) bool {
	return func(s fake.Start) bool { return in.Get("Pod/" + s.Pod.Name).GetAnnotations()["image"] == image }
}

// countRolls passes some time, and counts the changes of a workload's spec.
func (in incident) countRolls(id string, period time.Duration) int64 {
	before := in.Get(id).GetGeneration()
	in.pass(period)
	return in.Get(id).GetGeneration() - before
}

// startedOnFirstValue reports whether a pod has started on the value "0" of db, after so many starts.
func (in incident) startedOnFirstValue(since int) bool {
	return slices.ContainsFunc(in.Starts[since:], func(s fake.Start) bool { return s.Values["db/a"] == "0" })
}

var token = marks.Name{Kind: refs.Secret, Name: "token"}

// newTokenIncident has a second Secret.
func newTokenIncident(t *testing.T) incident {
	in := newDebouncedIncident(t)
	in.Set("token", "t", "0")
	return in
}

func holding(key, value string) func(fake.Start) bool {
	return func(s fake.Start) bool { return s.Values[key] == value }
}

// closeWindow gives a workload a window that opens in five days.
func (in incident) closeWindow(id string) {
	in.Annotate(id, "window", in.Now().Add(5*24*time.Hour).Format("Mon")+" 02:00-03:00")
}

// expectProblems compares how many status has, and wants one line of it to hold all the parts.
func (in incident) expectProblems(want int, parts ...string) {
	in.t.Helper()
	out, problems := in.status(nil)
	if problems != want {
		in.t.Fatalf("status has %d problems, want %d:\n%s", problems, want, out)
	}
	in.expectLines(out, 1, parts...)
}

func (in incident) age(s fake.Start) time.Duration {
	return in.Now().Sub(in.Get("Pod/" + s.Pod.Name).GetCreationTimestamp().Time)
}

// tick passes time in steps, for a kubelet that goes by the clock.
func (in incident) tick(period, step time.Duration) {
	for range period / step {
		in.pass(step)
	}
}
