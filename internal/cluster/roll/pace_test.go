package roll_test

import (
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
)

const changedA = "secret/db changed (a)"

// change writes a new value after period, and expects an outcome.
func (w *world) change(period time.Duration, want string) {
	w.t.Helper()
	w.pass(period)
	w.set("db", "a", w.facts.Now.String())
	w.expect(want)
}

func following(t *testing.T) *world {
	w := newWorld(t, followDB, wholeDB)
	w.change(0, "")
	return w
}

func TestALoopEnds(t *testing.T) {
	w := following(t)
	for range 5 {
		w.change(20*time.Second, changedA)
	}
	w.change(20*time.Second, "Looping")
	w.pass(9 * time.Minute)
	w.expect("Looping")
	// The last of many edits by hand still arrives.
	w.pass(time.Minute)
	w.expect(changedA)

	w.change(20*time.Second, "Looping")
	w.pass(1000 * time.Hour)
	w.expect("Looping")
	// No roll came before this change, so it is someone else's.
	w.change(0, changedA)
	w.change(20*time.Second, changedA)
}

func TestASlowStarterLoopsToo(t *testing.T) {
	w := following(t)
	for i := range 6 {
		w.facts.LastRolling = w.facts.Now.Add(20 * time.Minute)
		w.change(20*time.Minute, changedA)
		if got := w.facts.Baseline.Streak; got != i+1 {
			t.Fatalf("the streak is %d, want %d", got, i+1)
		}
	}
	w.facts.LastRolling = w.facts.Now.Add(20 * time.Minute)
	w.change(20*time.Minute, "Looping")
}

func TestRegularRotationIsNoLoop(t *testing.T) {
	w := following(t)
	for range 20 {
		w.facts.LastRolling = w.facts.Now.Add(time.Minute)
		w.change(5*time.Minute, changedA)
	}
	// Nor is it on a workload that always has a pod down.
	for range 20 {
		w.facts.LastRolling = w.facts.Now.Add(24 * time.Hour)
		w.change(24*time.Hour, changedA)
	}
}

func TestDebounce(t *testing.T) {
	var burst, endless roll.Debounce
	at := func(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }
	for _, step := range []struct {
		second int
		hash   string
		until  int
	}{{0, "a", 5}, {3, "a", 5}, {4, "b", 9}} {
		if wait := burst.Check(step.hash, 5*time.Second, at(step.second)); wait == nil || !wait.Until.Equal(at(step.until)) {
			t.Errorf("at second %d the wait is %v, want until second %d", step.second, wait, step.until)
		}
	}
	if wait := burst.Check("b", 5*time.Second, at(9)); wait != nil {
		t.Errorf("after the burst the wait is %v", wait)
	}
	for second := range 61 {
		if wait := endless.Check(fmt.Sprint(second), 5*time.Second, at(second)); (wait == nil) != (second == 60) {
			t.Errorf("at second %d of endless changes the wait is %v", second, wait)
		}
	}
}

func TestSlots(t *testing.T) {
	workload := func(name string, state cluster.Workload) cluster.Holder {
		return cluster.Holder{Identity: cluster.Identity{Key: cluster.Key{Name: name}}, Workload: &state}
	}
	a, b := workload("a", cluster.Workload{Generation: 1}), workload("b", cluster.Workload{Generation: 1})
	slots := roll.NewSlots(roll.Limits{MaxInFlight: 1, Timeout: time.Minute})
	expectFull := func(when string, at time.Time, want bool) {
		t.Helper()
		if got := slots.Full(b.Key, at); got != want {
			t.Fatalf("%s: Full is %v", when, got)
		}
	}
	slots.Observe(workload("other", cluster.Workload{Generation: 1, Rolling: true}))
	expectFull("during someone else's rollout", epoch, false)
	if slots.Take(a, epoch) != nil || slots.Take(b, epoch) == nil || slots.Full(a.Key, epoch) {
		t.Fatal("want a slot for the first workload, which does not stand in its own way, and none for the second")
	}
	slots.Observe(a)
	expectFull("while the cache lags behind the patch", epoch, true)
	slots.Observe(workload("a", cluster.Workload{Generation: 2, Rolling: true}))
	slots.Cancel(a.Key)
	expectFull("during the rollout", epoch, true)
	slots.Observe(workload("a", cluster.Workload{Generation: 2}))
	expectFull("after it", epoch, false)

	slots.Take(a, epoch)
	slots.Cancel(a.Key)
	expectFull("after a patch that failed", epoch, false)

	slots.Observe(workload("a", cluster.Workload{Generation: 3, Rolling: true, RolledAt: epoch}))
	expectFull("after a restart", epoch, true)
	expectFull("when the roll is stuck", epoch.Add(time.Minute), false)
}
