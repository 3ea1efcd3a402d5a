package roll

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Next is a roll that a workload needs.
type Next struct {
	Purpose baseline.Purpose
	// Marks are what to set on the pod template, but for the pins of Moves.
	cluster.Marks
	Moves []Move
	// Urgent means that pods fail, or cannot start, until it is made.
	Urgent bool
	// Cause says what the roll is for.
	Cause string

	// content differs between any two rolls that would give pods different values.
	content string
	// after is the baseline to store after it, less the roll itself.
	after baseline.Baseline
	roll  baseline.Roll
}

// Move is an original whose current value needs a copy. Only the action can name
// that copy, since it takes the value and the namespace's key.
type Move struct {
	ID marks.Name
	// ResourceVersion is the original's, as it was assessed.
	ResourceVersion string
	// Suffix is the copy's, if it is one that is made again.
	Suffix string
}

// MovesPins reports whether the roll would change a template's pins.
func (n Next) MovesPins(from copies.Pins) bool { return len(n.Moves) > 0 || !n.Pins.Equal(from) }

// Baseline returns the one to store after the roll, given the pins of its Moves.
func (n Next) Baseline(moved copies.Pins) baseline.Baseline {
	b, roll := n.after, n.roll
	roll.Pins, b.Objects = n.Pins.With(moved), maps.Clone(b.Objects)
	for name, suffix := range moved {
		entry := b.Objects[name.String()]
		entry.Pin, entry.Content = suffix, roll.Change(name).Content
		b.Objects[name.String()] = entry
	}
	b.Pins, b.Pending, b.Intent = roll.Pins, nil, nil
	return b.WithRoll(roll)
}

// ManualAdvice is what to say of a roll that replaces no pod by itself.
const ManualAdvice = "its pods are not replaced until they are deleted or its rollout is resumed"

// Made returns the assessment once Next has been made, and has left this baseline.
func (a Assessment) Made(b baseline.Baseline) Assessment {
	a.Baseline, a.Memory.forced = b, true
	a.State, a.Wait, a.Next, a.SlotSince = Rolling, nil, nil, b.Last().SlotSince
	a.Objects = slices.Clone(a.Objects)
	for i := range a.Objects {
		o := &a.Objects[i]
		o.Cause, o.Keys, o.Pin = NoCause, nil, b.Pins[o.ID]
	}
	if a.IsManual() {
		a.SlotSince = time.Time{}
	}
	return a
}

// chooseRoll fills in Next and Wait. Going back comes before going on.
func (a *assessor) chooseRoll() {
	if a.Next = a.rollBack(); a.Next != nil {
		return
	}
	if undo := a.Baseline.Undo; len(undo) > 0 {
		to := cluster.Marks{LiveHash: a.Template.LiveHash, Pins: a.provedPins().With(undo)}
		a.Next = a.pinnedRoll(baseline.Undo, to, nil, "undo asked for "+undo.String())
		a.Wait = cmp.Or(a.paused(), a.revokedValue())
		return
	}
	if !slices.ContainsFunc(a.Objects, ObjectState.callsForRoll) && !a.Baseline.Precedes(a.Template.LiveHash) && !a.hasLeftovers() {
		return
	}
	a.deferWhatCannotMove()
	a.Next = a.forwardRoll()
	if a.Wait = a.reasonToWait(); a.Wait != nil {
		a.recheckAt(a.Wait.Until)
	}
}

func (a *assessor) hasLeftovers() bool { return len(a.Leftovers) > 0 && !a.isPartlyHidden() }

func (a *assessor) newRoll(purpose baseline.Purpose) baseline.Roll {
	roll := baseline.Roll{
		Purpose: purpose, Started: cluster.Second(a.facts.Now), FormerPins: a.Template.Pins, SlotSince: a.nextSlotSince(),
		WasUnhealthy: a.Status.Health != kinds.Healthy,
		WasFailing:   a.isFailing(),
	}
	if pending := a.Baseline.Pending; pending != nil && pending.Since.Before(roll.Started) {
		roll.Due = pending.Since
	}
	// What keyturn's own unfinished roll does to it says nothing of how it was, and nor does a bad value.
	if last := a.Baseline.Last(); last != nil && (last.Outcome == baseline.UnderWay ||
		last.Outcome == baseline.Failed && last.Blamed && last.Purpose != baseline.Rollback && last.Purpose != baseline.Forward) {
		roll.WasUnhealthy, roll.WasFailing = roll.WasUnhealthy && last.WasUnhealthy, roll.WasFailing && last.WasFailing
	}
	return roll
}

// forwardRoll returns the roll to the current values. All its pins move in one
// patch, since two Secrets may only work together.
func (a *assessor) forwardRoll() *Next {
	n := &Next{Purpose: a.purpose(), after: a.Baseline, Marks: cluster.Marks{LiveHash: a.Template.LiveHash, Pins: copies.Pins{}}}
	n.roll, n.after.Objects = a.newRoll(n.Purpose), maps.Clone(a.Baseline.Objects)
	var causes, versions []string
	var changed time.Time
	needsHash, allPinned := a.Baseline.Precedes(a.Template.LiveHash), true
	for _, o := range a.Objects {
		n.after.Objects[o.ID.String()], versions = o.rolled, append(versions, o.version)
		switch {
		case o.step == pinToCurrent:
			n.Moves = append(n.Moves, Move{ID: o.ID, ResourceVersion: o.version})
		case o.step == leavePin && o.Pin != "":
			n.Pins[o.ID] = o.Pin
		case o.step == leavePin:
			allPinned = false
		}
		if !o.callsForRoll() {
			continue
		}
		needsHash = needsHash || o.step == leavePin
		n.Urgent = n.Urgent || o.Cause.stopsPods()
		causes, changed = append(causes, o.String()), cluster.Latest(changed, a.timeOf(o))
		n.roll.Changes = append(n.roll.Changes, baseline.Change{Object: o.ID.String(), Keys: abridged(o.Keys), Manager: o.Writer, Content: o.content})
	}
	for _, name := range a.Leftovers {
		causes = append(causes, ObjectState{ID: name, Cause: Unchosen}.String())
	}
	if n.Cause = strings.Join(causes, "; "); n.Cause == "" {
		n.Cause = "a change was undone during an interrupted roll"
	}
	n.after.Rolls++
	if n.content = n.after.Digest(); needsHash {
		n.LiveHash = n.after.LiveHashAt(versions)
	} else if allPinned {
		// Admission keeps the pins through an upgrade that drops the other annotations.
		// A live-hash beside them would make that a roll.
		n.LiveHash = ""
	}
	if n.Purpose == baseline.Rotation {
		n.after.RolledAt, n.after.Streak = n.roll.Started, a.streak(changed)
	}
	n.roll.LiveHash = n.LiveHash
	a.guard(n)
	return n
}

func (a *assessor) purpose() baseline.Purpose {
	has := func(match func(ObjectState) bool) bool {
		return slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return o.callsForRoll() && match(o) })
	}
	switch {
	case a.failsOnTheWayBack():
		return baseline.Forward
	case has(func(o ObjectState) bool { return o.Cause.bringsValue() }) || a.Baseline.Precedes(a.Template.LiveHash):
		return baseline.Rotation
	case has(func(o ObjectState) bool { return o.step == dropPin }) || a.hasLeftovers():
		return baseline.Unpinning
	case has(func(o ObjectState) bool { return o.Cause == Unbound }):
		return baseline.Repair
	}
	return baseline.Adoption
}

// guard gives a roll of live pins its way back, and its urgency.
func (a *assessor) guard(n *Next) {
	pinned := len(n.Moves)+len(n.Pins) > 0 || slices.ContainsFunc(a.Inputs, func(i follow.Input) bool { return i.Pin != follow.NotChosen && a.Template.Pins[i.ID] != "" })
	n.roll.Guarded = pinned && n.Purpose != baseline.Unpinning && n.Purpose != baseline.Repair && a.binds()
	switch {
	// A controller would not know that the copy is revoked, since the pods read none of that.
	case !n.roll.Guarded || a.Object(a.policy.Revoking).onlyFreesCopy:
		n.after.Former = nil
	case !a.canReturnTo(n.after.Former):
		n.after.Former = &baseline.Former{Marks: a.Template.Marks, Objects: a.Baseline.Objects}
	default:
		// The last roll's values are not proved, so the way back stays, and this roll answers for them too.
		n.roll.Changes = append(n.roll.Changes, a.unprovedChanges(n.roll)...)
	}
	if n.Urgent = n.Urgent || n.Purpose == baseline.Forward || a.failsOnOldPins() || n.Purpose == baseline.Repair && a.failsUnbound(); n.Urgent {
		n.roll.SlotSince, n.roll.Urgent = time.Time{}, true
	}
}

// unprovedChanges returns those of the last roll that are still current, and that the next one lacks.
func (a *assessor) unprovedChanges(next baseline.Roll) (changes []baseline.Change) {
	last := a.Baseline.Last()
	for _, o := range a.Objects {
		if change := last.Change(o.ID); change != nil && o.Cause == NoCause && !o.Behind && next.Change(o.ID) == nil && last.Purpose != baseline.Adoption {
			change := *change
			change.Content = o.content
			changes = append(changes, change)
		}
	}
	return changes
}

// abridged keeps a baseline small, however many keys change.
func abridged(keys []string) []string {
	const limit = 10
	return keys[:min(len(keys), limit)]
}

// timeOf returns when an object came to call for a roll. If no write tells,
// that is when keyturn first saw it so.
func (a *assessor) timeOf(o ObjectState) time.Time {
	switch _, timed := a.facts.Observations[o.ID].writeOf(o.Keys); {
	case timed || o.Cause == Appeared:
		return o.Changed
	case a.Baseline.Pending != nil:
		return cluster.Latest(o.Changed, a.Baseline.Pending.Since)
	}
	return a.facts.Now
}

// nextSlotSince keeps a workload that does not get well from holding a slot for
// good: a roll on top of one that never finished gets what is left of that one's
// time, and a roll of pods that serve nothing risks nothing.
func (a *assessor) nextSlotSince() time.Time {
	last := a.Baseline.Last()
	switch {
	case a.Status.Health == kinds.Healthy:
	case last != nil && (last.Outcome == baseline.UnderWay || last.Outcome == baseline.Failed):
		return a.SlotSince
	case len(a.Pods) > 0 && !anyReady(a.Pods):
		return time.Time{}
	}
	return cluster.Second(a.facts.Now)
}
