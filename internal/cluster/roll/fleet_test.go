package roll_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

const (
	namespace = "Namespace/apps"
	// stage is a little more than one takes: the soak, and a second.
	stage = 35 * time.Second
)

// pinnedWorld has workloads that read db, whose key a is 0, in a namespace that
// live-pins all Secrets. Each is adopted, and a pod crashes on the value "bad".
// An id may be followed by a space and annotations.
func pinnedWorld(t *testing.T, ids ...string) *world {
	w := emptyWorld(t)
	w.Set("db", "a", "0")
	for _, id := range ids {
		id, annotations, _ := strings.Cut(id, " ")
		w.Deploy(id, annotations, wholeDB)
	}
	w.crashOn("bad")
	w.adopt()
	return w
}

func (w *world) adopt() {
	w.Annotate(namespace, "live-pin", "secret/*")
	w.run(time.Minute)
	w.Starts, w.Events = nil, nil
}

func deployments(count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprintf("Deployment/app%02d", i))
	}
	return ids
}

func (w *world) run(period time.Duration) { w.syncer.Run(period) }

// rotate writes a value to db, and lets keyturn work for a period.
func (w *world) rotate(value string, period time.Duration) {
	w.Set("db", "a", value)
	w.run(period)
}

// expectGot compares the workloads whose pods have started on a value, in the order of their first.
func (w *world) expectGot(value, want string) {
	w.t.Helper()
	var got []string
	for _, start := range w.Starts {
		if start.Values["db/a"] == value && !slices.Contains(got, start.Workload) {
			got = append(got, start.Workload)
		}
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("%q went to %q, want %q; the problems are %v", value, got, want, w.syncer.Troubles())
	}
}

// expectRunning compares the values that the Ready pods of a workload, or with "" of all, hold.
func (w *world) expectRunning(workload, want string) {
	w.t.Helper()
	var got []string
	for _, start := range w.Running(workload) {
		got = append(got, start.Values["db/a"])
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		w.t.Fatalf("the Ready pods hold %q, want %q; the problems are %v", got, want, w.syncer.Troubles())
	}
}

func (w *world) expectWait(id string, want cluster.Reason) {
	w.t.Helper()
	var got cluster.Reason
	if wait := w.syncer.Step(w.Key(id)).Wait; wait != nil {
		got = wait.Reason
	}
	if got != want {
		w.t.Fatalf("%s waits for %+v, want %q", id, w.syncer.Step(w.Key(id)).Wait, want)
	}
}

// drain evicts every pod.
func (w *world) drain() {
	for _, id := range w.IDs("Pod") {
		w.Remove(id)
	}
	w.Settle()
}

func (w *world) pin(id string) string { return w.syncer.Step(w.Key(id)).Template.Pins.String() }

func (w *world) webCopy() string {
	return "Secret/db-" + strings.TrimPrefix(w.pin(web), "secret/db=")
}

func refusing(prefix string) func(fake.Request) fake.Fault {
	return func(r fake.Request) (fault fake.Fault) {
		if strings.HasPrefix(r.String(), prefix) {
			fault.Err = fake.ErrRefused
		}
		return fault
	}
}
