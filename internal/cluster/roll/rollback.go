package roll

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// unreadyFor is how long all pods must have been unready to count as failing,
// for an app that answers a refused password that way and does not crash.
const unreadyFor = time.Minute

// downFor is how long a workload must have had no Ready pod on its former values
// before it is given the ones that it failed on. A database restarts in less.
const downFor = 5 * time.Minute

// returnAfter is how long a workload that fails on both stays on the current values
// before each try of the former ones. The cause may have been neither, and have passed.
var returnAfter = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}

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
	isReturn := last.Purpose == baseline.Forward
	if isReturn && !a.mayReturn(*last) || !isReturn && !last.Blamed {
		return nil
	}
	if a.wayBack = a.unsound(b.Former.Pins); a.wayBack != "" {
		return nil
	}
	to := "its former template"
	if moved := maps.Clone(b.Former.Pins); len(moved) > 0 {
		maps.DeleteFunc(moved, func(name marks.Name, suffix string) bool { return a.Template.Pins[name] == suffix })
		to = cmp.Or(moved.String(), to)
	}
	next := a.pinnedRoll(baseline.Rollback, b.Former.Marks, b.Former.Objects, fmt.Sprintf("%s, so it returns to %s", last.Detail, to))
	if isReturn {
		countReturn(&next.after, b.Rejection.Returns+1)
	}
	return next
}

// failsOnOldPins reports whether pods are down on a value that the original has
// left: the old password was switched off, or a deploy needs the new one.
func (a *assessor) failsOnOldPins() bool {
	if a.Baseline.Rejection != nil || !slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return o.Cause == Changed && o.Pin != "" }) {
		return false
	}
	var unready time.Time
	all := true
	for _, pod := range a.Pods {
		if !pod.Template.Pins.Equal(a.Template.Pins) || pod.HasUnbound() {
			continue
		}
		if pod.Failing() {
			return true
		}
		all, unready = all && !pod.UnreadySince.IsZero(), cluster.Latest(unready, pod.UnreadySince)
	}
	if !all || unready.IsZero() {
		return false
	}
	a.recheckAt(unready.Add(unreadyFor))
	return !a.facts.Now.Before(unready.Add(unreadyFor))
}

// mayReturn reports whether the time has come to leave a roll forward that has failed.
func (a *assessor) mayReturn(last baseline.Roll) bool {
	rejection := a.Baseline.Rejection
	if rejection == nil || rejection.Returns >= len(returnAfter) || a.Status.Health == kinds.Healthy {
		return false
	}
	at := last.Ended.Add(returnAfter[rejection.Returns])
	a.recheckAt(at)
	return !a.facts.Now.Before(at)
}

// countReturn keeps Rejection.Returns.
func countReturn(b *baseline.Baseline, returns int) {
	if b.Rejection != nil {
		rejection := *b.Rejection
		rejection.Returns, b.Rejection = returns, &rejection
	}
}

// failsOnTheWayBack reports whether the workload does no better on the values that it
// was rolled back to: at once, or later, as when the old password is switched off.
func (a *assessor) failsOnTheWayBack() bool {
	last := a.Baseline.Last()
	if last == nil || last.Purpose != baseline.Rollback || a.Baseline.Rejection == nil {
		return false
	}
	if last.Outcome == baseline.Failed && last.Blamed {
		return true
	}
	if a.Memory.downSince.IsZero() || last.Outcome == baseline.UnderWay {
		return false
	}
	at := a.Memory.downSince.Add(downFor)
	a.recheckAt(at)
	return !a.facts.Now.Before(at)
}

// noteOutage keeps Memory.downSince. A pod in a crash loop does not say since when it is.
func (a *assessor) noteOutage() {
	isDown := !slices.ContainsFunc(a.Pods, (*cluster.Pod).Ready) && slices.ContainsFunc(a.Pods, hasFailed)
	switch {
	case !isDown:
		a.Memory.downSince = time.Time{}
	case a.Memory.downSince.IsZero():
		a.Memory.downSince = a.facts.Now
	}
}

// hasFailed tells a pod that is not Ready from one that is not Ready yet.
func hasFailed(pod *cluster.Pod) bool {
	return pod.Failing() || !pod.Ready() && (pod.Restarts > 0 || !pod.UnreadySince.IsZero())
}

// isFailing reports whether pods crash, or none is Ready and they are not merely starting.
func (a *assessor) isFailing() bool {
	isOverdue := func(pod *cluster.Pod) bool {
		return hasFailed(pod) || a.policy.Timeout > 0 && a.facts.Now.After(pod.Created.Add(a.policy.Timeout))
	}
	return slices.ContainsFunc(a.Pods, (*cluster.Pod).Failing) || !slices.ContainsFunc(a.Pods, (*cluster.Pod).Ready) && slices.ContainsFunc(a.Pods, isOverdue)
}

// keepsWayBack reports whether a new roll leads back to where the last one does,
// since that one's values have not been shown to work.
func (a *assessor) keepsWayBack() bool {
	last := a.Baseline.Last()
	if a.Baseline.Former == nil || last == nil || last.Outcome != baseline.Failed {
		return a.Baseline.Former != nil && last != nil && last.Outcome == baseline.UnderWay
	}
	// It can have failed for want of room, while all that did start have served on it.
	served := false
	for _, pod := range a.Pods {
		if pod.Failing() || pod.Ready() && !last.Made(pod.Template.Marks) {
			return true
		}
		served = served || pod.Ready() && a.facts.Now.After(pod.ReadySince.Add(a.policy.Soak))
	}
	return last.Blamed || !served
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
