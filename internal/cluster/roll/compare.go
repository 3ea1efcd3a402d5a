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
	"keyturn.dev/keyturn/internal/shared/refs"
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

	Chosen      Cause = "is newly live-pinned"
	Unchosen    Cause = "is no longer live-pinned"
	Unbound     Cause = "is read by pods that did not get their pin"
	CopyGone    Cause = "is pinned to a copy that is gone"
	CopyRevoked Cause = "is pinned to a value that was revoked"
	KeyMissing  Cause = "is pinned to a copy that lacks a required key"
	Unmountable Cause = "is pinned to a copy that the ServiceAccount does not allow"
)

// stopsPods reports whether no new pod can start, or may, until the roll is made.
func (c Cause) stopsPods() bool {
	return c == CopyGone || c == CopyRevoked || c == KeyMissing || c == Unmountable
}

// bringsValue reports whether the roll may give pods a value that they do not have.
func (c Cause) bringsValue() bool {
	return c == Changed || c == Appeared || c == Reverted || c.stopsPods()
}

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

	// Pin is the suffix of the live copy that the workload's template names, or "".
	Pin       string
	NotPinned *NotPinned
	// Behind means that its pin was undone, and stays so.
	Behind bool
	// UnboundPods read the original despite their pin.
	UnboundPods []string

	// version, content and original are the object's resourceVersion and digests.
	version, content string
	original         baseline.Entry
	// step is what a roll does to its pin, and rolled its entry in the baseline after that.
	step   pinStep
	rolled baseline.Entry
	// since says by when its content was in place, if a roll is for that.
	since *baseline.Seen
	// deferred leaves it out of a roll that is made for another object.
	deferred bool
	// remake means that its copy is gone, and the original still has that content.
	remake bool
	// onlyFreesCopy means that a roll changes nothing that the pods read of it, and lets its copy be deleted.
	onlyFreesCopy bool
}

func (o ObjectState) callsForRoll() bool { return o.Cause != NoCause && !o.deferred }
func (o ObjectState) isAdopted() bool    { return o.Pin == "" && o.step == pinToCurrent }

// Object returns the state of one of the follower's Inputs, or the zero value.
func (a Assessment) Object(name marks.Name) ObjectState {
	if i := slices.IndexFunc(a.Objects, func(o ObjectState) bool { return o.ID == name }); i >= 0 {
		return a.Objects[i]
	}
	return ObjectState{}
}

// String gives "secret/db changed (password)".
func (o ObjectState) String() string {
	if len(o.Keys) == 0 || o.Keys[0] == baseline.AllKeys {
		return fmt.Sprintf("%s %s", o.ID, o.Cause)
	}
	return fmt.Sprintf("%s %s (%s)", o.ID, o.Cause, cluster.Abridge(o.Keys))
}

// compare fills in Objects, and the entries of Baseline.
func (a *assessor) compare() {
	stored := a.Baseline.Objects
	a.Objects, a.Baseline.Objects = nil, map[string]baseline.Entry{}
	if a.isPartlyHidden() {
		// The rest may be followed by an annotation that cannot be read.
		maps.Copy(a.Baseline.Objects, stored)
	}
	if a.facts.Inventory.Lists(refs.Rollout) {
		a.Baseline.HasRollouts = len(a.Rollouts) > 0
	}
	a.trackStandby(stored)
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
		var state ObjectState
		var entry baseline.Entry
		if a.Template.Pins[input.ID] != "" {
			state, entry = a.comparePinned(input, before, seen)
		} else {
			before.Pin, before.Content = "", ""
			state, entry = a.compareOne(input, before, seen)
			a.chooseFirstPin(input, &state, seen)
		}
		state.version, state.content, state.original = seen.ResourceVersion, seen.content, seen.Entry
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
	a.reviewRefusals()
	a.reviewUndo()
	if slices.ContainsFunc(a.Objects, func(o ObjectState) bool {
		return o.Cause.bringsValue() || a.Baseline.Objects[o.ID.String()].Other != nil
	}) {
		return
	}
	for _, pod := range a.Pods {
		a.Memory.lastStart = cluster.Latest(a.Memory.lastStart, pod.LastStarted)
	}
	// It is not worth a write of its own.
	if a.facts.Stored == nil || a.Ended != nil {
		a.Baseline.LastStart = a.Memory.lastStart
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
		state.Cause, state.since = Appeared, seen.arrival()
		if !input.Optional {
			state.Cause = Changed
		}
		return state, before
	}
	keys := baseline.ChangedKeys(before, seen.Entry)
	if len(keys) == 0 {
		return a.compareUnchanged(state, before, seen)
	}
	write, _ := seen.writeOf(keys)
	span := a.openSpan(before.Other, write.Time)
	span.Last = lastChange(before, seen, keys)
	if state.since = span.Last; a.allCreatedAfter(input.ID, *span.Last) {
		return state, seen.Entry
	}
	state.Cause, state.Keys, state.Writer, before.Other = Changed, keys, write.Manager, span
	return state, before
}

// lastChange says by when the content was in place, as well as that can be told.
// The time in managedFields also moves when the same writer changes something
// else, so the first one seen is kept. It does not move when a key is removed.
func lastChange(before baseline.Entry, seen Observation, keys []string) *baseline.Seen {
	previous := before
	if span := before.Other; span != nil && span.Last != nil {
		previous = baseline.Entry{All: seen.All, Keys: span.Last.Keys, Changed: cluster.Latest(before.Changed, span.Last.By)}
		since := baseline.ChangedKeys(previous, seen.Entry)
		if len(since) == 0 {
			return span.Last
		}
		keys = slices.Concat(keys, since)
	}
	last := &baseline.Seen{Keys: seen.Keys}
	if _, timed := seen.writeOf(keys); timed {
		last.By, last.ResourceVersion, last.SameTime = seen.Changed, seen.ResourceVersion, !seen.Changed.After(previous.Changed)
	}
	return last
}

// isPartlyHidden reports whether an annotation that bears on the workload may be out of sight.
func (a *assessor) isPartlyHidden() bool {
	inv := a.facts.Inventory
	return inv.Namespace == nil || a.Baseline.HasRollouts && !inv.Lists(refs.Rollout)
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
	span.Last = nil
	if span.Until.IsZero() {
		span.Until = cluster.Second(a.facts.Now)
	}
	// The kubelet reports a start a moment after it.
	settled := span.Until.Add(a.policy.Debounce)
	switch {
	case slices.ContainsFunc(a.Pods, startedIn(span)) || !a.facts.Inventory.ListsPods():
		state.Cause, entry.Other = Reverted, &span
	case a.facts.Now.Before(settled):
		entry.Other = &span
		a.recheckAt(settled)
	}
	return state, entry
}

// openSpan notes that an object holds another value. It may have held yet others
// before the write that managedFields shows, back to when all was last in sync.
func (a *assessor) openSpan(span *baseline.Span, written time.Time) *baseline.Span {
	switch lastStart := cluster.Latest(a.facts.Memory.lastStart, a.Baseline.LastStart); {
	case span != nil:
		return &baseline.Span{From: span.From}
	case !lastStart.IsZero():
		return &baseline.Span{From: cluster.Earliest(written, lastStart.Add(time.Second))}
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
		stale := pod.Started.Before(state.Changed)
		if suffix := pod.Template.Pins[state.ID]; suffix != "" && !pod.IsUnbound(state.ID) {
			stale = state.Pin != "" && (suffix != state.Pin || state.Cause == Changed || state.Behind)
		}
		if stale && !pod.Started.IsZero() || state.Cause == Reverted && state.Pin == "" && startedIn(*entry.Other)(pod) {
			state.StalePods = append(state.StalePods, pod.Name)
		}
	}
}
