package roll

import (
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
)

// This is for a workload that is down, where it cannot be told which of its two
// values is to blame, or whether either is. It has nothing to lose by trying the
// other. Each try of the former values that fails leads to the current ones
// again, so that is where it stays in the end.

// downFor is how long a workload must have been down on its former values
// before it is given the ones that it failed on. A database restarts in less.
const downFor = 5 * time.Minute

// returnAfter is how long it stays on the current values before each try of the former ones.
var returnAfter = []time.Duration{
	time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour,
}

func anyReady(pods []*cluster.Pod) bool { return slices.ContainsFunc(pods, (*cluster.Pod).Ready) }

// hasFailed tells a pod that is not Ready from one that is not Ready yet.
func hasFailed(pod *cluster.Pod) bool {
	return pod.Failing() || !pod.Ready() && (pod.Restarts > 0 || !pod.UnreadySince.IsZero())
}

// isOverdue is hasFailed, and also true of a pod that has had all its time to turn Ready.
func (a *assessor) isOverdue(pod *cluster.Pod) bool {
	if hasFailed(pod) || pod.Ready() || a.policy.Timeout == 0 {
		return hasFailed(pod)
	}
	deadline := pod.Created.Add(a.policy.Timeout)
	a.recheckAt(deadline)
	return !a.facts.Now.Before(deadline)
}

// isFailing reports whether pods crash, or none is Ready and they are not merely starting.
// A pod on other pins than the template's says nothing of those.
func (a *assessor) isFailing() bool {
	pods := slices.DeleteFunc(slices.Clone(a.Pods), func(pod *cluster.Pod) bool { return !pod.Template.Pins.Equal(a.Template.Pins) })
	return slices.ContainsFunc(pods, (*cluster.Pod).Failing) || !anyReady(a.Pods) && slices.ContainsFunc(pods, a.isOverdue)
}

// cannotStart reports whether a pod is kept from running by something that no value has a part in.
func cannotStart(pod *cluster.Pod) bool {
	return pod.Fault == cluster.ImagePull || pod.Fault == cluster.Unschedulable
}

// failsToRun is isOverdue for a pod that came to read its values, and got its pins.
func (a *assessor) failsToRun(pod *cluster.Pod) bool {
	return !cannotStart(pod) && !pod.HasUnbound() && a.isOverdue(pod)
}

// anyStaysReady reports whether one of some pods has been Ready for the soak. With
// no readiness probe, a pod in a crash loop is Ready for a moment at each start.
func (a *assessor) anyStaysReady(pods []*cluster.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
		if !pod.Ready() {
			return false
		}
		from := pod.ReadySince.Add(a.policy.Soak + time.Second)
		a.recheckAt(from)
		return !a.facts.Now.Before(from)
	})
}

// noteService sees that the pods of the last roll work, though it may never
// complete, as for want of room or under OnDelete. The way back then ends: weeks
// later it would lead to a password that has been switched off.
func (a *assessor) noteService() {
	b, last := &a.Baseline, a.Baseline.Last()
	if last == nil || !last.Made(a.Template.Marks) {
		return
	}
	isInDoubt := b.Former != nil && last.Outcome != baseline.UnderWay && (!last.Blamed || last.Purpose == baseline.Forward) && (!last.Untried || a.IsManual())
	if !isInDoubt && b.Returns == 0 {
		return
	}
	// A deploy may have mended what was wrong, so the former values get their chance afresh.
	if last.Outcome == baseline.Failed && last.Purpose != baseline.Rollback && a.wasDeployedSince(*last) {
		b.Returns = 0
	}
	if !a.anyStaysReady(slices.DeleteFunc(a.podsOf(*last), (*cluster.Pod).HasUnbound)) {
		return
	}
	if last.Purpose == baseline.Rollback && last.Outcome == baseline.UnderWay {
		return // judgeReturn needs the count until this try has ended.
	}
	if b.Returns = 0; isInDoubt {
		last.Served, last.Untried, b.Former = true, false, nil
		*b = b.WithLast(*last)
	}
}

// noteOutage keeps Rejection.DownSince, since a pod in a crash loop does not say
// since when it is, and Rejection.Revision.
func (a *assessor) noteOutage() {
	if a.Baseline.Rejection == nil {
		return
	}
	rejection := *a.Baseline.Rejection
	a.isDown = !anyReady(a.Pods) && slices.ContainsFunc(a.Pods, a.failsToRun)
	switch {
	// While no pod comes to read its values, the time says nothing of them.
	case len(a.Pods) > 0 && !slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool { return !cannotStart(pod) }) && a.isKnownRevision():
		rejection.DownSince = time.Time{}
	// What counts is how it began: whoever is paged may restart it.
	case rejection.DownSince.IsZero() && len(a.Pods) > 0 && !anyReady(a.Pods) && a.isKnownRevision():
		rejection.DownSince = cluster.Second(a.facts.Now)
	case !rejection.DownSince.IsZero() && (len(a.Pods) == 0 && a.Status.Replicas == 0 || a.anyStaysReady(a.Pods)):
		rejection.DownSince = time.Time{}
	}
	if !a.isKnownRevision() && a.Status.Health == kinds.Healthy && a.anyStaysReady(a.Pods) {
		rejection.Revision = a.Revision
	}
	a.Baseline.Rejection = &rejection
}

// wasDeployedSince goes by the generation too, since a roll can fail before its own revision shows.
func (a Assessment) wasDeployedSince(last baseline.Roll) bool {
	return last.Revision > 0 && a.Revision > last.Revision && a.Generation > a.Baseline.Generation
}

// isKnownRevision reports whether the template is one that keyturn made, or that
// has worked since. If pods fail on any other, a deploy is the likelier cause.
func (a *assessor) isKnownRevision() bool {
	last := a.Baseline.Last()
	return last == nil || !a.wasDeployedSince(*last) || a.Revision == a.Baseline.Rejection.Revision
}

// mayReturn reports whether the time has come to leave a roll that has failed, and
// that could not be blamed because the workload was in trouble before.
func (a *assessor) mayReturn(last baseline.Roll) bool {
	hadTrouble := last.Purpose == baseline.Forward || last.Purpose == baseline.Rotation && (last.WasFailing || last.WasUnhealthy)
	if !hadTrouble || a.Baseline.Former.Pins.Equal(a.Template.Pins) || a.Baseline.Returns >= len(returnAfter) {
		return false
	}
	// One that serves has something to lose, and one that is starting may yet work.
	// Old pods that have come back by themselves show that the trouble is over.
	recovered := slices.DeleteFunc(slices.Clone(a.Pods), func(pod *cluster.Pod) bool {
		return !pod.Template.Pins.Equal(a.Baseline.Former.Pins) || !pod.ReadySince.After(last.Started)
	})
	pods := a.podsOf(last)
	if anyReady(pods) || anyReady(a.Pods) && !a.anyStaysReady(recovered) || !slices.ContainsFunc(pods, a.failsToRun) {
		return false
	}
	return a.isTimeForOtherValue(last.Ended.Add(returnAfter[a.Baseline.Returns]))
}

// hasReturned reports whether the last roll was such a try of the former values.
func (a *assessor) hasReturned() bool {
	last := a.Baseline.Last()
	return a.Baseline.Returns > 0 && last != nil && last.Purpose == baseline.Rollback
}

// judgeReturn rejects the values that the workload was down on, if the former ones
// have brought back only some of its pods. With all of them back, the next roll
// shows whose fault it was. With one that is always sick, no roll would.
func (a *assessor) judgeReturn() {
	history, rejection := a.Baseline.History, a.Baseline.Rejection
	if len(history) < 2 {
		return
	}
	left, last := history[len(history)-2], history[len(history)-1]
	if last.Purpose != baseline.Rollback || left.Purpose != baseline.Rotation || left.Blamed || !last.Made(a.Template.Marks) {
		return
	}
	switch pods := a.podsOf(last); {
	case rejection != nil:
		// If it was made here, the rest of the pods have come back after all.
		if last.Outcome == baseline.Completed && rejection.Retries == 0 && !rejection.At.Before(last.Started) {
			a.Baseline.Rejection = nil
		}
	case a.hasReturned() && last.Outcome == baseline.Failed && anyReady(pods) && slices.ContainsFunc(pods, a.failsToRun) && !failsByADeploy(pods):
		if a.reject(left, false); a.Baseline.Rejection != nil {
			a.Baseline.Rejection.Outage = true
		}
	}
}

// tryingFormerValues gives that try its time. No halt stands in the way of the next roll.
func (a *assessor) tryingFormerValues() *Wait {
	if !a.hasReturned() || !a.IsUnderWay() {
		return nil
	}
	return &Wait{Reason: cluster.AwaitingRollout, Message: "it was down on the current value, and is trying its former one"}
}

// failsOnTheWayBack reports whether the workload does no better on the values that it
// was rolled back to: at once, or later, as when the old password is switched off.
func (a *assessor) failsOnTheWayBack() bool {
	last, rejection := a.Baseline.Last(), a.Baseline.Rejection
	if last == nil || rejection == nil {
		return false
	}
	if last.Purpose == baseline.Rollback && last.Outcome == baseline.Failed && last.Blamed {
		return true
	}
	isBack := slices.ContainsFunc(a.Objects, func(o ObjectState) bool {
		return rejection.Covers(o.ID) && o.Cause == Changed && o.Pin != "" && o.callsForRoll()
	})
	if !isBack || rejection.DownSince.IsZero() || last.Outcome == baseline.UnderWay || !a.isDown {
		return false
	}
	return a.isTimeForOtherValue(cluster.Latest(cluster.Latest(rejection.DownSince, last.Started), a.secondStart()).Add(downFor))
}

// secondStart returns when the pods last started, if all that speaks against them is one
// restart before they were ever Ready, as by a probe during a slow start. Else it is zero.
func (a *assessor) secondStart() (at time.Time) {
	for _, pod := range a.Pods {
		switch {
		case !a.failsToRun(pod):
		case pod.Restarts != 1 || pod.Failing() || !pod.UnreadySince.IsZero():
			return time.Time{}
		default:
			at = cluster.Latest(at, pod.LastStarted)
		}
	}
	return at
}

func (a *assessor) isTimeForOtherValue(at time.Time) bool {
	a.otherValueAt = at
	a.recheckAt(at)
	return !a.facts.Now.Before(at)
}
