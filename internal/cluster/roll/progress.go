package roll

import (
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/refs"
)

const (
	// firstRestartWithin is how long a declared kind that calls itself healthy has
	// to restart a pod.
	firstRestartWithin = time.Minute
	// formerFailureLasts is how long a workload may still report the failure that it was rolled back from.
	formerFailureLasts = 30 * time.Second
	// clockSkew is how far the clock of whoever made a roll may be ahead.
	clockSkew = time.Minute
	// crashesInALoop restarts make a crash loop, though the pod is up again at the moment.
	crashesInALoop = 2
)

// verdict is how a roll stands now.
type verdict struct {
	outcome baseline.Outcome
	// detail says why it has failed.
	detail string
	blame  blame
}

// blame is whether a roll's values are taken to be the cause of its failure.
type blame int

const (
	notBlamed blame = iota
	blamed
	// blamedSecondhand rests on another reader's failure.
	blamedSecondhand
)

// followLastRoll records the end of the last roll once it has come, and says
// whether the roll still counts against the cap.
func (a *assessor) followLastRoll() {
	roll := a.Baseline.Last()
	a.SlotSince = time.Time{}
	if roll != nil && roll.Untried && roll.Outcome != baseline.UnderWay && a.isTriedNow(*roll) {
		roll.Outcome, roll.Ended, roll.SlotSince = baseline.UnderWay, time.Time{}, time.Time{}
		a.Baseline = a.Baseline.WithLast(*roll)
	}
	if roll == nil || roll.Outcome != baseline.UnderWay && roll.Outcome != baseline.Failed {
		return
	}
	v := a.verdictOn(*roll)
	untried := roll.Guarded && a.soaks(*roll) && (v.outcome == baseline.Completed || v.outcome == baseline.NothingRestarted) && len(a.podsOf(*roll)) == 0
	if untried && roll.Outcome == baseline.Failed {
		return // To have no pod is not to turn healthy.
	}
	// One that has failed can still turn healthy, or show that the value was the cause.
	if roll.Outcome == baseline.UnderWay && v.outcome != baseline.UnderWay || v.outcome == baseline.Completed || v.blame != notBlamed && !roll.Blamed {
		roll.Outcome, roll.Detail, roll.Blamed, roll.Ended = v.outcome, v.detail, v.blame != notBlamed, cluster.Second(a.facts.Now)
		if v.outcome != baseline.Superseded {
			roll.Revision = a.Revision
		}
		// It may have ended long before anyone looked.
		if v.outcome == baseline.Completed {
			roll.Ended = cluster.Earliest(roll.Ended, a.lastProgress(roll.Started))
		}
		if !roll.Untried || v.outcome == baseline.Failed { // Else its end has been told of.
			a.Ended = roll
		}
		roll.Untried = untried
		if a.Baseline = a.Baseline.WithLast(*roll); roll.Blamed {
			a.reject(*roll, v.blame == blamedSecondhand)
		}
	}
	if v.outcome != baseline.UnderWay && v.outcome != baseline.Failed && !untried {
		a.Baseline.Former = nil
	}
	expiry := roll.SlotSince.Add(a.policy.Timeout)
	if roll.Outcome == baseline.UnderWay && !a.Status.AtStep && a.SoakUntil.IsZero() && !roll.SlotSince.After(a.facts.Now.Add(clockSkew)) && a.facts.Now.Before(expiry) {
		a.SlotSince = roll.SlotSince
		a.recheckAt(expiry)
	}
}

// podsOf returns the pods that a roll has made.
func (a Assessment) podsOf(roll baseline.Roll) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(a.Pods), func(pod *cluster.Pod) bool { return !roll.Made(pod.Template.Marks) })
}

// isTriedNow reports whether pods have come to run on a roll that started none.
func (a *assessor) isTriedNow(roll baseline.Roll) bool {
	pods := a.podsOf(roll)
	return roll.Made(a.Template.Marks) && len(pods) > 0 && (!a.IsManual() || slices.ContainsFunc(pods, (*cluster.Pod).Failing))
}

// blameFor takes whether the workload had the same trouble before the roll.
func (a *assessor) blameFor(roll baseline.Roll, hadTrouble bool) blame {
	pods, isBack := a.podsOf(roll), roll.Purpose == baseline.Rollback
	switch {
	case roll.Served || failsByADeploy(pods) || isBack && slices.ContainsFunc(pods, (*cluster.Pod).HasUnbound):
	// A rollback that serves as well as before is where the workload should be.
	case !hadTrouble || isBack && !anyReady(pods):
		return blamed
	case roll.Guarded && roll.Purpose == baseline.Rotation && a.isHaltedElsewhere(roll.Changes):
		return blamedSecondhand
	}
	return notBlamed
}

// failsByADeploy reports whether, of some pods on the same values, only those of a
// later revision are not Ready.
func failsByADeploy(pods []*cluster.Pod) bool {
	unready := slices.DeleteFunc(slices.Clone(pods), (*cluster.Pod).Ready)
	return len(unready) > 0 && !slices.ContainsFunc(unready, func(later *cluster.Pod) bool {
		return !slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
			return pod.Ready() && pod.Revision != later.Revision && pod.Created.Before(later.Created)
		})
	})
}

func (a *assessor) verdictOn(roll baseline.Roll) verdict {
	pods, isBack := a.podsOf(roll), roll.Purpose == baseline.Rollback
	switch {
	case !roll.Made(a.Template.Marks):
		return verdict{outcome: baseline.Superseded}
	case a.IsManual() && (!roll.Guarded || isBack || !slices.ContainsFunc(pods, (*cluster.Pod).Failing)):
		return verdict{outcome: baseline.NothingRestarted}
	}
	for _, pod := range pods {
		if pod.Failing() {
			return verdict{baseline.Failed, fmt.Sprintf("the pod %s is in %s", pod.Name, pod.Fault), a.blameFor(roll, roll.WasFailing)}
		}
		if roll.Outcome == baseline.UnderWay && a.soaks(roll) && pod.Restarts >= crashesInALoop && !pod.Created.Before(roll.Started) && a.facts.Now.Before(pod.LastStarted.Add(a.policy.Soak)) {
			return verdict{baseline.Failed, fmt.Sprintf("the pod %s has restarted %d times", pod.Name, pod.Restarts), a.blameFor(roll, roll.WasFailing)}
		}
	}
	if a.Status.Observed && a.Status.Health == kinds.Healthy {
		return a.verdictOnHealthy(roll, pods)
	}
	deadline := a.lastProgress(roll.Started).Add(a.policy.Timeout)
	switch reported := a.Status.Observed && a.Status.Health == kinds.Failed; {
	case reported && isBack && a.facts.Now.Before(roll.Started.Add(formerFailureLasts)):
		a.recheckAt(roll.Started.Add(formerFailureLasts))
	case reported:
		// An aborted Rollout has taken its new pods away.
		return a.stalled(roll, pods, "its own controller reports that the rollout failed", len(pods) > 0 || a.isRollout())
	case a.Status.AtStep || a.policy.Timeout == 0:
	case a.facts.Now.Before(deadline):
		a.recheckAt(deadline)
	default:
		return a.stalled(roll, pods, fmt.Sprintf("it made no progress for %s", a.policy.Timeout), len(pods) > 0)
	}
	return verdict{outcome: baseline.UnderWay}
}

func (a Assessment) isRollout() bool { return a.GroupKind() == refs.Rollout || len(a.Rollouts) > 0 }

// stalled is the verdict on a roll that does not get on. The value is not blamed
// for pods that never came to read it, nor for what was wrong before.
func (a *assessor) stalled(roll baseline.Roll, pods []*cluster.Pod, detail string, hadPods bool) verdict {
	for _, pod := range pods {
		if cannotStart(pod) {
			return verdict{outcome: baseline.Failed, detail: fmt.Sprintf("%s, since the pod %s is %s", detail, pod.Name, pod.Fault)}
		}
	}
	if !hadPods {
		return verdict{outcome: baseline.Failed, detail: detail}
	}
	return verdict{baseline.Failed, detail, a.blameFor(roll, roll.WasUnhealthy)}
}

// soaks reports whether anything hangs on the roll's staying healthy: another
// reader's turn, or the chance to go back.
func (a Assessment) soaks(roll baseline.Roll) bool {
	return (roll.Purpose == baseline.Rotation || roll.Purpose == baseline.Forward) && (roll.Guarded || a.Order != nil || a.onFailure(roll) != follow.Continue || a.Baseline.Rejection != nil)
}

func (a *assessor) verdictOnHealthy(roll baseline.Roll, pods []*cluster.Pod) verdict {
	// A declared kind may pass over the annotation, or apply it in place.
	restarted := func(pod *cluster.Pod) bool {
		return pod.LastStarted.After(roll.Started) || roll.Made(pod.Template.Marks) && !pod.Created.Before(roll.Started)
	}
	if a.Declared && len(a.Pods) > 0 && !slices.ContainsFunc(a.Pods, restarted) {
		deadline := roll.Started.Add(min(firstRestartWithin, a.policy.Timeout))
		if a.recheckAt(deadline); a.facts.Now.Before(deadline) {
			return verdict{outcome: baseline.UnderWay}
		}
		return verdict{outcome: baseline.NothingRestarted}
	}
	if !a.soaks(roll) || a.policy.Soak == 0 || a.Status.Replicas == 0 && len(a.Pods) == 0 {
		return verdict{outcome: baseline.Completed}
	}
	healthySince, newest := roll.Started, roll.Started
	for _, pod := range a.Pods {
		healthySince, newest = cluster.Latest(healthySince, pod.ReadySince), cluster.Latest(newest, pod.Created)
	}
	// The workload's status can lag behind its pods, and their times are cut to the second.
	allReady := !slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return !pod.Ready() })
	until := healthySince.Add(a.policy.Soak + time.Second)
	switch {
	case allReady && !a.facts.Now.Before(until):
		return verdict{outcome: baseline.Completed}
	case a.policy.Timeout > 0 && roll.Outcome == baseline.UnderWay && healthySince.After(newest.Add(a.policy.Timeout+a.policy.Soak)):
		return verdict{baseline.Failed, fmt.Sprintf("its pods do not stay Ready for %s", a.policy.Soak), a.blameFor(roll, roll.WasUnhealthy)}
	}
	a.SoakUntil = until
	a.recheckAt(until)
	return verdict{outcome: baseline.UnderWay}
}

// lastProgress returns when a pod that is no older than since was last created or
// turned Ready, and at the earliest, since.
func (a *assessor) lastProgress(since time.Time) time.Time {
	last := since
	for _, pod := range a.Pods {
		if !pod.Created.Before(since) {
			last = cluster.Latest(last, cluster.Latest(pod.Created, pod.ReadySince))
		}
	}
	return last
}

// IsUnderWay reports whether the last roll has not ended, and goes on by itself.
func (a Assessment) IsUnderWay() bool {
	last := a.Baseline.Last()
	return last != nil && last.Outcome == baseline.UnderWay && !a.Status.AtStep && !a.IsManual()
}

// IsWatched reports whether keyturn may have to act on how the last roll ends.
func (a Assessment) IsWatched() bool {
	last := a.Baseline.Last()
	return a.IsUnderWay() && (last.Guarded || a.soaks(*last) || last.Purpose == baseline.Unpinning)
}
