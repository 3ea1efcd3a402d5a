package roll

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// noticeUndo accepts pins that differ from those that keyturn last wrote, as
// after `kubectl rollout undo`. They stay until an original changes.
func (a *assessor) noticeUndo() {
	b, pins := &a.Baseline, a.Template.Pins
	for _, input := range a.Inputs {
		suffix, name := pins[input.ID], input.ID.String()
		if suffix == "" || suffix == b.Pins[input.ID] || a.facts.Stored == nil {
			continue
		}
		if a.FailedOn(input.ID, suffix) || a.observedCopy(pins, input.ID).Revoked {
			a.strayed = a.strayed || b.Last() != nil && a.unsound(b.Pins) == ""
			continue
		}
		// If the original has left what was last pinned and keyturn has not seen that
		// yet, the change may be younger than the undo, and must not be lost.
		original, known := b.Objects[name]
		if b.Pending != nil && b.Pending.Originals[name] != "" && b.Pending.Originals[name] != a.digestOf(input.ID) {
			original = baseline.Entry{Absent: true} // Whatever it holds now is a change.
		} else if !known || b.Pending != nil {
			original = a.facts.Observations[input.ID].Entry
		}
		if _, behind := b.Behind[name]; !behind {
			b.Behind = with(b.Behind, name, baseline.Entry{Absent: original.Absent, All: original.All, Keys: original.Keys})
		}
		b.Undo = nil
	}
	if !a.strayed {
		b.Pins = pins
	}
	for _, input := range a.Inputs {
		then, behind := b.Behind[input.ID.String()]
		if seen := a.facts.Observations[input.ID]; behind && !seen.Absent && (then.Absent || len(baseline.ChangedKeys(then, seen.Entry)) > 0) {
			*b = a.withoutUndo(input.ID)
		}
	}
}

// withoutUndo returns the baseline less the undo of an object, and of those that
// changed together with it, since they may only work together.
func (a Assessment) withoutUndo(name marks.Name) baseline.Baseline {
	b := a.Baseline
	b.Behind, b.Undo = maps.Clone(b.Behind), maps.Clone(b.Undo)
	own := a.lastRotation(name)
	for _, input := range a.Inputs {
		if a.lastRotation(input.ID) == own || a.wasUndoneWith(name, input.ID) || a.wasUndoneWith(input.ID, name) {
			delete(b.Behind, input.ID.String())
			delete(b.Undo, input.ID)
		}
	}
	return b
}

func (a Assessment) wasUndoneWith(name, other marks.Name) bool {
	return slices.Contains(a.Baseline.Behind[name.String()].With, other.String())
}

// broughtCurrent reports whether a roll was to the value that an object has now.
func (a Assessment) broughtCurrent(roll baseline.Roll, name marks.Name) bool {
	change := roll.Change(name)
	return change != nil && change.Content == a.Object(name).content
}

// lastRotation returns the place in the history of the last roll to a new value of an object, or -1.
func (a Assessment) lastRotation(name marks.Name) int {
	for i, roll := range slices.Backward(a.Baseline.History) {
		if roll.Change(name) != nil && (roll.Purpose == baseline.Rotation || roll.Purpose == baseline.Forward) {
			return i
		}
	}
	return -1
}

// reviewUndo forgets each undo that has been carried out, or has nothing left to keep.
func (a *assessor) reviewUndo() {
	b := &a.Baseline
	b.Undo, b.Behind = maps.Clone(b.Undo), maps.Clone(b.Behind)
	maps.DeleteFunc(b.Undo, func(name marks.Name, suffix string) bool {
		return a.Template.Pins[name] == suffix || a.Template.Pins[name] == "" || a.unsound(copies.Pins{name: suffix}) != ""
	})
	maps.DeleteFunc(b.Behind, func(name string, _ baseline.Entry) bool {
		return !slices.ContainsFunc(a.Objects, func(o ObjectState) bool {
			return o.ID.String() == name && (o.Behind || !o.Exists && o.Pin != "" || b.Undo[o.ID] != "")
		})
	})
}

// FailedOn reports whether the workload's last try of a version failed, by that version's fault.
func (a Assessment) FailedOn(name marks.Name, suffix string) bool {
	for _, roll := range slices.Backward(a.Baseline.History) {
		if roll.Pins[name] == suffix && roll.FormerPins[name] != suffix && !provedNothing(roll) {
			return roll.Blamed && roll.Outcome != baseline.Completed && roll.Purpose != baseline.Rollback
		}
	}
	return false
}

func provedNothing(roll baseline.Roll) bool {
	failed := roll.Outcome == baseline.Failed || roll.Outcome == baseline.RolledBack
	return roll.Outcome == baseline.Superseded || failed && !roll.Blamed && !roll.Served && roll.Purpose != baseline.Rollback
}

// unsound says why pods cannot be given some pins, or returns "".
func (a *assessor) unsound(pins copies.Pins) string {
	for _, input := range a.Inputs {
		if name, pinned := pins.Copy(input.ID); pinned {
			if why := a.facts.Observations[name].Unsound(a.facts.Now); why != "" {
				return fmt.Sprintf("%s %s", name, why)
			}
		}
	}
	return ""
}

// canReturnTo reports whether there are former pins, and pods could start on them.
func (a *assessor) canReturnTo(former *baseline.Former) bool {
	return former != nil && a.unsound(former.Pins) == ""
}

// CurrentVersion returns the version that the workload was last rolled to for an
// object's current value, or "". After an undo that is not the one that it has.
func (a Assessment) CurrentVersion(o ObjectState) string {
	for _, roll := range slices.Backward(a.Baseline.History) {
		if change := roll.Change(o.ID); change != nil && o.Exists && change.Content == o.content {
			return roll.Pins[o.ID]
		}
	}
	return ""
}

// VersionBefore returns the version of an object that the workload had before the
// current value. That is the one that it has, if it is not on the current value.
func (a Assessment) VersionBefore(name marks.Name) string {
	o := a.Object(name)
	if o.Behind || o.Cause == Changed {
		return o.Pin
	}
	for _, roll := range slices.Backward(a.Baseline.History) {
		if former := roll.FormerPins[name]; former != o.Pin && former != "" && !a.FailedOn(name, former) && !a.passedThrough(name, former) {
			return former
		}
	}
	return ""
}

// passedThrough reports whether each roll with a version was superseded, so that it was never seen to work.
func (a Assessment) passedThrough(name marks.Name, suffix string) (passed bool) {
	for _, roll := range a.Baseline.History {
		if roll.Pins[name] == suffix {
			if passed = roll.Outcome == baseline.Superseded; !passed {
				break
			}
		}
	}
	return passed
}

// lastChange returns the keys of an object that last changed for the workload, and when keyturn saw that.
func (a Assessment) lastChange(name marks.Name) (keys []string, seen time.Time) {
	if o, pending := a.Object(name), a.Baseline.Pending; o.Cause == Changed && pending != nil {
		return o.Keys, pending.Since
	}
	for _, roll := range slices.Backward(a.Baseline.History) {
		if change := roll.Change(name); change != nil && len(change.Keys) > 0 && (roll.Purpose == baseline.Rotation || roll.Purpose == baseline.Forward) {
			return change.Keys, cluster.Earliest(roll.Due, roll.Started)
		}
	}
	return nil, time.Time{}
}

// sameWrite is how far apart one write can be seen for two of its readers.
const sameWrite = 5 * time.Second

// Bystanders returns the readers that the last change of an object passed by, since
// they read none of its keys. What they had before their own last change may be long dead.
func Bystanders(name marks.Name, readers []Assessment) (bystanders []cluster.Key) {
	var latest time.Time
	for _, r := range readers {
		_, seen := r.lastChange(name)
		latest = cluster.Latest(latest, seen)
	}
	var changed []string
	for _, r := range readers {
		if keys, seen := r.lastChange(name); latest.Sub(seen) <= sameWrite {
			changed = append(changed, keys...)
		}
	}
	for _, r := range readers {
		o, i := r.Object(name), slices.IndexFunc(r.Inputs, func(input follow.Input) bool { return input.ID == name })
		wasChanged := func(key string) bool { return key == baseline.AllKeys || r.Inputs[i].Reads(key) }
		if o.Pin != "" && !o.Behind && len(changed) > 0 && !slices.ContainsFunc(changed, wasChanged) {
			bystanders = append(bystanders, r.Key)
		}
	}
	return bystanders
}

// Undoing returns the baseline that has the workload take a version of an object, and keep it.
func (a Assessment) Undoing(name marks.Name, suffix string, changedWith []string) baseline.Baseline {
	b, original := a.Baseline, a.Object(name).original
	undone := slices.DeleteFunc(slices.Clone(changedWith), func(other string) bool {
		_, behind := b.Behind[other]
		return !behind
	})
	b.Behind = with(b.Behind, name.String(), baseline.Entry{Absent: original.Absent, All: original.All, Keys: original.Keys, With: undone})
	b.Undo = b.Undo.With(copies.Pins{name: suffix})
	return b
}

// provedPins returns the template's, with those that the last roll is still trying
// put back. An undo has no way back, so they must come again in a roll of their own.
func (a *assessor) provedPins() copies.Pins {
	former, back := a.Baseline.Former, copies.Pins{}
	if !a.canReturnTo(former) {
		return a.Template.Pins
	}
	for _, o := range a.Objects {
		if suffix := former.Pins[o.ID]; suffix != "" && o.Pin != "" && !o.Behind {
			back[o.ID] = suffix
		}
	}
	return a.Template.Pins.With(back)
}

// Retrying returns the baseline without what keeps the workload from an object's current value.
func (a Assessment) Retrying(name marks.Name) baseline.Baseline {
	b := a.Baseline
	if _, behind := b.Behind[name.String()]; behind {
		b = a.withoutUndo(name)
	}
	if b.Rejection.Covers(name) || b.Rejection.TookAlong(name) {
		b.Rejection = nil
	}
	return b
}

// pinnedRoll returns a roll to marks that are known already.
func (a *assessor) pinnedRoll(purpose baseline.Purpose, to cluster.Marks, objects map[string]baseline.Entry, cause string) *Next {
	b := a.Baseline
	b.Objects, b.Former, b.Undo, b.Streak = maps.Clone(b.Objects), nil, nil, 0
	roll := a.newRoll(purpose)
	roll.Marks, roll.SlotSince, roll.Guarded = to, time.Time{}, true
	for _, o := range a.Objects {
		name, suffix := o.ID.String(), to.Pins[o.ID]
		entry, known := objects[name]
		if suffix != "" && suffix != o.Pin {
			held := a.observedCopy(to.Pins, o.ID)
			entry, known = held.Entry, true
			entry.Pin, entry.Content = suffix, held.content
		}
		if known {
			b.Objects[name] = entry
		}
		if suffix != o.Pin {
			roll.Changes = append(roll.Changes, baseline.Change{Object: name, Keys: abridged(baseline.ChangedKeys(a.Baseline.Objects[name], b.Objects[name]))})
		}
	}
	return &Next{Purpose: purpose, Marks: to, Urgent: true, Cause: cause, after: b, roll: roll}
}
