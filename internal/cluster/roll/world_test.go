package roll_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
)

const (
	web        = "Deployment/web"
	followDB   = "keyturn.dev/follow: db"
	followAll  = `keyturn.dev/follow: "*"`
	optionalDB = "{secret: {secretName: db, optional: true}}"
	changedA   = "secret/db changed (a)"
)

var wholeDB, wholeTLS = fake.Mount("db"), fake.Mount("tls")

// world is one namespace, whose workload web is assessed at each expect.
type world struct {
	fake.Namespace
	t      *testing.T
	syncer *fake.Syncer
	id     string
}

func emptyWorld(t *testing.T) *world {
	c := fake.New(t)
	w := &world{Namespace: c.Namespace("apps"), t: t, syncer: c.NewSyncer(), id: web}
	w.syncer.Roll.LoopLimit = 0
	return w
}

// newWorld has web follow db, whose key a is 0, and has its baseline recorded.
func newWorld(t *testing.T, annotations, volumes string) *world {
	w := emptyWorld(t)
	w.Set("db", "a", "0")
	w.Deploy(web, annotations, volumes)
	w.expect("")
	w.Sleep(time.Minute)
	return w
}

func (w *world) step() *ops.Step { return w.syncer.Step(w.Key(w.id)) }

// expect syncs, and compares the cause of the roll, the reason for the wait, or
// "". It then lets the pods start.
func (w *world) expect(want string) {
	w.t.Helper()
	w.syncer.Sync()
	step, got := w.step(), ""
	if got = step.Rolled; step.Wait != nil {
		got = string(step.Wait.Reason)
	}
	if got != want || step.Err != nil {
		w.t.Fatalf("got %q and the error %v, want %q", got, step.Err, want)
	}
	w.Settle()
	w.syncer.Sync()
	writes := len(w.Writes())
	if w.syncer.Sync(); len(w.Writes()) > writes {
		w.t.Fatalf("a sync with nothing new wrote again: %q", w.Writes()[writes:])
	}
}

func (w *world) expectState(want roll.State) {
	w.t.Helper()
	if w.syncer.Sync(); w.step().State != want {
		w.t.Fatalf("the state is %s, want %s", w.step().State, want)
	}
}

func (w *world) expectStarts(want string) {
	w.t.Helper()
	if got := w.Started("web", "db/a"); got != want {
		w.t.Fatalf("the pods started on %q, want %q", got, want)
	}
}

func (w *world) expectProblems(want ...cluster.Reason) {
	w.t.Helper()
	w.syncer.Sync()
	var got []cluster.Reason
	for _, problem := range w.syncer.Troubles() {
		got = append(got, problem.Reason)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the problems are %v, want %v", w.syncer.Troubles(), want)
	}
}

func (w *world) pod() string { return w.Running("web")[0].Pod.Name }

// stall keeps new pods from starting until resume is called.
func (w *world) stall() (resume func()) {
	w.Kubelet = func(fake.Start) fake.PodState { return fake.Stalled }
	return func() { w.Kubelet = nil; w.Settle() }
}

func (w *world) crashOn(value string) {
	w.Kubelet = func(start fake.Start) fake.PodState {
		if start.Values["db/a"] == value {
			return fake.Crashing
		}
		return fake.Ready
	}
}

func manyKeys(count int, first string) (pairs []string) {
	for i := 1; i < count; i++ {
		pairs = append(pairs, fmt.Sprint("key", i), "value")
	}
	return append(pairs, "a", first)
}
