package roll

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// unreadyFor is how long all pods must have been unready to count as failing,
// for an app that answers a refused password that way and does not crash.
const unreadyFor = time.Minute

func (a *assessor) openWayBack() copies.Pins {
	former, last := a.Baseline.Former, a.Baseline.Last()
	if last == nil || a.onFailure(*last) != follow.Rollback || !a.canReturnTo(former) {
		return nil
	}
	return former.Pins
}

// rollBack returns the roll that takes the workload off pins that it failed on, or nil.
func (a *assessor) rollBack() *Next {
	b, last := a.Baseline, a.Baseline.Last()
	if a.strayed {
		to := cluster.Marks{LiveHash: last.LiveHash, Pins: b.Pins}
		return a.pinnedRoll(baseline.Rollback, to, nil, "its pins were set back to a version that it failed on or that was revoked, so it returns to "+b.Pins.String())
	}
	if last == nil || last.Outcome != baseline.Failed || b.Former == nil || a.onFailure(*last) != follow.Rollback ||
		!last.Made(a.Template.Marks) || b.Former.Equal(a.Template.Marks) {
		return nil
	}
	isReturn := !last.Blamed || last.Purpose == baseline.Forward
	if isReturn && !a.mayReturn(*last) {
		return nil
	}
	if a.noWayBack = a.unsound(b.Former.Pins); a.noWayBack != "" {
		return nil
	}
	to := "its former template"
	if moved := maps.Clone(b.Former.Pins); len(moved) > 0 {
		maps.DeleteFunc(moved, func(name marks.Name, suffix string) bool { return a.Template.Pins[name] == suffix })
		to = cmp.Or(moved.String(), to)
	}
	next := a.pinnedRoll(baseline.Rollback, b.Former.Marks, b.Former.Objects, fmt.Sprintf("%s, so it returns to %s", last.Detail, to))
	if isReturn {
		next.after.Returns++
	}
	return next
}

// failsOnOldPins reports whether pods are down on a value that the original has
// left: the old password was switched off, or a deploy needs the new one.
func (a *assessor) failsOnOldPins() bool {
	var hasHalted, hasOther bool
	for _, o := range a.Objects {
		if _, halted := a.haltOf(o); o.Cause == Changed && o.Pin != "" {
			halted = halted || a.Baseline.Rejection.Covers(o.ID)
			hasHalted, hasOther = hasHalted || halted, hasOther || !halted
		}
	}
	// A roll past a halt would take along what it has itself failed on.
	if !hasOther && (!hasHalted || a.Baseline.Rejection != nil) {
		return false
	}
	var from time.Time
	all := true
	for _, pod := range a.Pods {
		switch {
		case !pod.Template.Pins.Equal(a.Template.Pins) || pod.HasUnbound():
		case pod.Failing():
			return true
		case !pod.UnreadySince.IsZero():
			from = cluster.Latest(from, pod.UnreadySince.Add(unreadyFor))
		// A start that may only be slow is no reason to take a halted value.
		case pod.Ready() || pod.Fault != "" || a.policy.Timeout == 0 || !hasOther:
			all = false
		default: // It has never been Ready, and gets as long as a pod of a roll.
			from = cluster.Latest(from, pod.Created.Add(a.policy.Timeout))
		}
	}
	if !all || from.IsZero() {
		return false
	}
	a.recheckAt(from)
	return !a.facts.Now.Before(from)
}

// stuckPods returns those that a StatefulSet waits for, on a revision that keyturn has left.
func (a *assessor) stuckPods() (stuck []cluster.Identity) {
	last := a.Baseline.Last()
	if last == nil || last.Outcome != baseline.UnderWay && last.Outcome != baseline.Failed || !last.Made(a.Template.Marks) {
		return nil
	}
	if len(last.Pins)+len(last.FormerPins) == 0 && a.onFailure(*last) == follow.Continue {
		return nil
	}
	for _, pod := range a.Pods {
		if a.IsBlockedBy(pod, a.Pods) && !last.Made(pod.Template.Marks) {
			stuck = append(stuck, pod.Identity)
		}
	}
	return stuck
}
