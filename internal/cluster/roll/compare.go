package roll

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Cause is why an object calls for a roll.
type Cause string

// The causes.
const (
	NoCause  Cause = ""
	Changed  Cause = "changed"
	Appeared Cause = "appeared"
	// Reverted means that it is as the baseline says, but was not when a pod started.
	Reverted Cause = "may have held another value when a pod started"
)

// ObjectState is how one followed object stands for a workload.
type ObjectState struct {
	ID     marks.Name
	Exists bool
	Cause  Cause
	// Keys are those that Changed, and Writer the field manager that wrote them.
	Keys   []string
	Writer string
	// Changed is when what the workload reads of it last changed.
	Changed time.Time
	// Expires is when the certificate that the pods hold does, if they hold one.
	Expires time.Time
	// StalePods started on an earlier value.
	StalePods []string

	// rolled is its entry in the baseline after a roll.
	rolled baseline.Entry
}

// String gives "secret/db changed (password)".
func (o ObjectState) String() string {
	if len(o.Keys) == 0 || o.Keys[0] == baseline.AllKeys {
		return fmt.Sprintf("%s %s", o.ID, o.Cause)
	}
	return fmt.Sprintf("%s %s (%s)", o.ID, o.Cause, cluster.Abridge(o.Keys))
}

// compare fills in Objects, the entries of Baseline and, if a roll is needed, Next.
func (a *assessor) compare() {
	stored := a.Baseline.Objects
	a.Objects, a.Baseline.Objects = nil, map[string]baseline.Entry{}
	if a.facts.Inventory.Namespace == nil {
		// The rest may be followed by the namespace's annotation.
		maps.Copy(a.Baseline.Objects, stored)
	}
	unrecorded := baseline.ParseUnrecorded(a.Unrecorded)
	for _, input := range a.Inputs {
		name, seen := input.ID.String(), a.facts.Observations[input.ID]
		before, known := stored[name]
		if !known {
			before = seen.Entry
			if version, marked := unrecorded[name]; marked && version != seen.ResourceVersion && !seen.Absent {
				before.Other = &baseline.Span{}
			}
		}
		state, entry := a.compareOne(input, before, seen)
		a.findStalePods(&state, entry)
		// Pods that are stale only by a later change hold what the entry says.
		if len(state.StalePods) == 0 || !slices.ContainsFunc(a.Pods, startedBefore(entry.Changed)) {
			entry.FormerExpires = time.Time{}
		}
		state.Expires = cluster.Earliest(entry.Expires, entry.FormerExpires)
		state.rolled.FormerExpires = time.Time{}
		if len(a.Pods) > 0 && !state.Expires.Equal(state.rolled.Expires) {
			state.rolled.FormerExpires = state.Expires
		}
		a.Objects, a.Baseline.Objects[name] = append(a.Objects, state), entry
	}
	a.Memory.lastStart = a.facts.Memory.lastStart
	if slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return o.Cause != NoCause }) {
		a.Next = a.nextRoll()
		return
	}
	for _, pod := range a.Pods {
		a.Memory.lastStart = cluster.Latest(a.Memory.lastStart, pod.LastStarted)
	}
}

// compareOne returns the state of one object, and its entry if no roll is made.
func (a *assessor) compareOne(input follow.Input, before baseline.Entry, seen Observation) (ObjectState, baseline.Entry) {
	state := ObjectState{ID: input.ID, Exists: !seen.Absent, Changed: seen.Changed, rolled: seen.Entry}
	if seen.Absent {
		// New pods go without an optional object, so its return is news to them.
		if !input.Optional {
			state.rolled = before
			state.rolled.Other = nil
		} else if !before.Absent {
			before.Other = a.openSpan(before.Other, time.Time{})
		}
		return state, before
	}
	if before.Absent {
		if !a.podsMissedArrival(input, seen) {
			return state, seen.Entry
		}
		state.Cause = Appeared
		if !input.Optional {
			state.Cause = Changed
		}
		return state, before
	}
	keys := baseline.ChangedKeys(before, seen.Entry)
	if len(keys) == 0 {
		return a.compareUnchanged(state, before, seen)
	}
	// A key that was changed and changed back is not among them, so the time to
	// be after is that of the last write to any key that is read.
	write, timed := seen.writeOf(keys)
	if timed && a.allCreatedAfter(seen) {
		return state, seen.Entry
	}
	state.Cause, state.Keys, state.Writer = Changed, keys, write.Manager
	before.Other = a.openSpan(before.Other, write.Time)
	return state, before
}

// compareUnchanged deals with an object that is as the baseline says. It may
// not have been so all along.
func (a *assessor) compareUnchanged(state ObjectState, before baseline.Entry, seen Observation) (ObjectState, baseline.Entry) {
	entry := seen.Entry
	entry.Changed, entry.FormerExpires = before.Changed, before.FormerExpires
	state.Changed, state.rolled.Changed = before.Changed, before.Changed
	if before.Other == nil {
		return state, entry
	}
	span := *before.Other
	if span.Until.IsZero() {
		span.Until = cluster.Second(a.facts.Now)
	}
	// The kubelet reports a start a moment after it.
	settled := span.Until.Add(a.policy.Debounce)
	switch {
	case slices.ContainsFunc(a.Pods, startedIn(span)):
		state.Cause, entry.Other = Reverted, &span
	case a.facts.Now.Before(settled) || !a.facts.Inventory.ListsPods():
		entry.Other = &span
		a.recheckAt(settled)
	}
	return state, entry
}

// openSpan notes that an object holds another value, since written if that is known.
func (a *assessor) openSpan(span *baseline.Span, written time.Time) *baseline.Span {
	switch lastStart := a.facts.Memory.lastStart; {
	case span != nil:
		return &baseline.Span{From: span.From}
	case written.IsZero() && !lastStart.IsZero():
		return &baseline.Span{From: lastStart.Add(time.Second)}
	}
	return &baseline.Span{From: written}
}

func startedIn(span baseline.Span) func(*cluster.Pod) bool {
	return func(pod *cluster.Pod) bool {
		return !pod.LastStarted.Before(span.From) && !pod.Created.After(span.Until)
	}
}

func startedBefore(t time.Time) func(*cluster.Pod) bool {
	return func(pod *cluster.Pod) bool { return !pod.Started.IsZero() && pod.Started.Before(t) }
}

func (a *assessor) findStalePods(state *ObjectState, entry baseline.Entry) {
	for _, pod := range a.Pods {
		if startedBefore(state.Changed)(pod) || state.Cause == Reverted && startedIn(*entry.Other)(pod) {
			state.StalePods = append(state.StalePods, pod.Name)
		}
	}
}
