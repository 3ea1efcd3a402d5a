package controller

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/cluster/status"
)

const (
	rollWorkers = 8
	// slotPoll is how often a queued roll looks for a slot. That takes no request.
	slotPoll = 250 * time.Millisecond
	// pausePoll is how often a namespace that holds a roll is read. A Role
	// cannot grant the right to watch it.
	pausePoll = 3 * time.Second
)

// rolls is the loop over workloads that follow something.
type rolls struct {
	*controller
	loop  *loop
	slots *roll.Slots

	mu          sync.Mutex
	states      map[cluster.Key]rollState
	lastRolling map[cluster.Key]time.Time
}

type rollState struct {
	status.Following
	debounce roll.Debounce
	raised   []cluster.Problem
}

func newRolls(c *controller) *rolls {
	r := &rolls{
		controller: c, slots: roll.NewSlots(c.options.Limits),
		states: map[cluster.Key]rollState{}, lastRolling: map[cluster.Key]time.Time{},
	}
	r.loop = c.newLoop("rolls", rollWorkers, r.serve)
	return r
}

func (r *rolls) workloadChanged(before, after *cluster.Holder) {
	key := cmp.Or(after, before).Key
	if after == nil || before != nil && before.UID != after.UID {
		r.slots.Forget(key)
	}
	if after != nil {
		r.slots.Observe(*after)
	}
	follows, followed := after != nil && after.Follows(), before != nil && before.Follows()
	if follows && (after.Workload.Rolling || followed && before.Workload.Rolling) {
		r.mu.Lock()
		r.lastRolling[key] = time.Now()
		r.mu.Unlock()
	}
	if follows != followed || follows && !sameBarVersion(*before, *after) {
		r.loop.queue.Add(key)
	}
}

func (r *rolls) serve(ctx context.Context, key cluster.Key) (time.Time, error) {
	r.mu.Lock()
	state, lastRolling := r.states[key], r.lastRolling[key]
	r.mu.Unlock()
	if state.Pending() == cluster.Queued && r.slots.Full(key, time.Now()) {
		return time.Now().Add(slotPoll), nil
	}
	synced, err := r.ops.Sync(ctx, key, ops.Pace{LastRolling: lastRolling, Slots: r.slots, Settle: func(liveHash string) *roll.Wait {
		return state.debounce.Check(liveHash, r.options.Debounce, time.Now())
	}})
	if synced.Cause != "" {
		r.announce(synced)
	}
	switch {
	case err != nil:
		if synced.Follows && ctx.Err() == nil {
			r.events.failed(synced.Workload.Identity, "SyncFailed", err)
		}
		if synced.Due() && synced.Cause == "" {
			state.Following = status.Following{Sights: synced.Sights, Due: true}
		}
		r.store(key, state)
		return time.Time{}, err
	case !synced.Follows:
		r.forget(key)
		return time.Time{}, nil
	case synced.First:
		r.log.Info("following", "namespace", key.Namespace, "object", key.String())
	}
	r.store(key, r.advance(state, synced))
	// Spread out, so that a real change never queues behind all the others' resyncs.
	next := time.Now().Add(wait.Jitter(r.options.Resync/2, 1))
	switch {
	case synced.Wait == nil:
		return next, nil
	case synced.Wait.Reason == cluster.Queued:
		return time.Now().Add(slotPoll), nil
	}
	return earliest(next, synced.Wait.Until), nil
}

func (r *rolls) announce(synced ops.Synced) {
	message := synced.Cause
	if synced.Workload.Workload.Manual {
		message += "; its pods are not replaced until they are deleted or its rollout is resumed"
	}
	r.events.normal(synced.Workload.Identity, "Rolled", message)
	if !r.options.DryRun {
		r.metrics.rolls.WithLabelValues(synced.Workload.Namespace, synced.Workload.String()).Inc()
	}
}

// advance takes in an outcome, and tells of what is new in it.
func (r *rolls) advance(state rollState, synced ops.Synced) rollState {
	if w := synced.Wait; w == nil {
		state.debounce = roll.Debounce{}
	} else if w.Reason != state.Pending() && w.Reason != cluster.Debouncing && !w.NeedsAttention() {
		r.events.normal(synced.Workload.Identity, string(w.Reason), synced.Decision.Cause()+", but "+w.Message)
	}
	state.raised = r.events.raiseNew(state.raised, synced.Troubles())
	state.Following = synced.Following()
	return state
}

func (r *rolls) store(key cluster.Key, state rollState) {
	r.mu.Lock()
	r.states[key] = state
	r.mu.Unlock()
	r.sweeps.soon(key.Namespace)
}

func (r *rolls) forget(key cluster.Key) {
	r.mu.Lock()
	delete(r.states, key)
	delete(r.lastRolling, key)
	r.mu.Unlock()
	r.metrics.rolls.DeleteLabelValues(key.Namespace, key.String())
	r.sweeps.soon(key.Namespace)
}

// following returns the workloads of a namespace, or with "" of all.
func (r *rolls) following(namespace string) map[cluster.Key]status.Following {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[cluster.Key]status.Following{}
	for key, state := range r.states {
		if namespace == "" || key.Namespace == namespace {
			found[key] = state.Following
		}
	}
	return found
}

// resumeUnpaused wakes the rolls that a namespace no longer holds.
func (r *rolls) resumeUnpaused(ctx context.Context) {
	stillPaused := map[string]bool{}
	for key, following := range r.following("") {
		if following.Pending() != cluster.NamespacePaused {
			continue
		}
		if _, asked := stillPaused[key.Namespace]; !asked {
			// After a failure the roll is woken too, and reports it.
			stillPaused[key.Namespace], _ = r.ops.Client.NamespacePaused(ctx, key.Namespace)
		}
		if !stillPaused[key.Namespace] {
			r.loop.queue.Add(key)
		}
	}
}
