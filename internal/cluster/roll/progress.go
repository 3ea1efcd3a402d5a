package roll

import (
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
)

// firstRestartWithin is how long a declared kind that calls itself healthy has
// to restart a pod.
const firstRestartWithin = time.Minute

// followLastRoll records the end of the last roll once it has come, and says
// whether the roll still counts against the cap.
func (a *assessor) followLastRoll() {
	roll := a.Baseline.Last()
	a.SlotSince = time.Time{}
	if roll == nil {
		return
	}
	switch outcome, detail := a.outcomeOf(*roll); {
	case outcome == roll.Outcome:
	case roll.Outcome == baseline.UnderWay, roll.Outcome == baseline.Failed && outcome == baseline.Completed:
		roll.Outcome, roll.Detail, roll.Ended = outcome, detail, cluster.Second(a.facts.Now)
		// It may have ended long before anyone looked.
		if outcome == baseline.Completed {
			roll.Ended = cluster.Earliest(roll.Ended, a.lastProgress(roll.Started))
		}
		a.Baseline, a.Ended = a.Baseline.WithLast(*roll), roll
	}
	if expiry := roll.SlotSince.Add(a.policy.Timeout); roll.Outcome == baseline.UnderWay && !a.Status.AtStep && a.facts.Now.Before(expiry) {
		a.SlotSince = roll.SlotSince
		a.recheckAt(expiry)
	}
}

// outcomeOf says how a roll stands now, and if it has failed, why.
func (a *assessor) outcomeOf(roll baseline.Roll) (baseline.Outcome, string) {
	// The record of the workload can be older than that of the roll.
	current := a.Generation >= roll.Generation
	observed := current && a.Status.Observed
	switch {
	case current && a.Template.LiveHash != roll.LiveHash:
		return baseline.Superseded, ""
	case current && a.IsManual():
		return baseline.NothingRestarted, ""
	case observed && a.Status.Health == kinds.Healthy:
		return a.outcomeOfHealthy(roll), ""
	case observed && a.Status.Health == kinds.Failed:
		return baseline.Failed, "its own controller reports that the rollout failed"
	}
	for _, pod := range a.Pods {
		if pod.Failing() && pod.Template.LiveHash == roll.LiveHash {
			return baseline.Failed, fmt.Sprintf("the new pod %s is in %s", pod.Name, pod.Fault)
		}
	}
	if a.Status.AtStep {
		return baseline.UnderWay, ""
	}
	deadline := a.lastProgress(roll.Started).Add(a.policy.Timeout)
	if a.policy.Timeout > 0 && !a.facts.Now.Before(deadline) {
		return baseline.Failed, fmt.Sprintf("it made no progress for %s", a.policy.Timeout)
	}
	if roll.Outcome == baseline.UnderWay {
		a.recheckAt(deadline)
	}
	return baseline.UnderWay, ""
}

// outcomeOfHealthy takes a declared kind's word for it only once a pod has
// restarted, since it may pass over the annotation or apply it in place.
func (a *assessor) outcomeOfHealthy(roll baseline.Roll) baseline.Outcome {
	restarted := func(pod *cluster.Pod) bool {
		return pod.LastStarted.After(roll.Started) || pod.Template.LiveHash == roll.LiveHash && !pod.Created.Before(roll.Started)
	}
	if !a.Declared || len(a.Pods) == 0 || slices.ContainsFunc(a.Pods, restarted) {
		return baseline.Completed
	}
	deadline := roll.Started.Add(min(firstRestartWithin, a.policy.Timeout))
	if a.facts.Now.Before(deadline) {
		a.recheckAt(deadline)
		return baseline.UnderWay
	}
	return baseline.NothingRestarted
}

// lastProgress returns when a pod of the newest revision was last created or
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
