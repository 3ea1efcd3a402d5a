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
	"keyturn.dev/keyturn/internal/shared/digest"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// retryAfter is how long after each failure a rejected value is tried again,
// since a new credential can take time to work.
var retryAfter = []time.Duration{15 * time.Minute, time.Hour}

// unreadyFor is how long all pods must have been unready to count as failing,
// for an app that answers a refused password that way and does not crash.
const unreadyFor = time.Minute

// onFailure returns what to do if a roll fails.
func (a Assessment) onFailure(roll baseline.Roll) follow.OnFailure {
	switch {
	case a.OnFailure != follow.Unstated:
		return a.OnFailure
	case roll.Guarded:
		return follow.Rollback
	}
	return follow.Continue
}

// reject halts the rotation of what a roll has failed on.
func (a *assessor) reject(roll baseline.Roll) {
	if a.onFailure(roll) == follow.Continue || roll.Purpose != baseline.Rotation && roll.Purpose != baseline.Adoption {
		return
	}
	rejection := &baseline.Rejection{
		Changes: roll.Changes, At: cluster.Second(a.facts.Now), Detail: roll.Detail, Outage: !slices.ContainsFunc(a.Pods, (*cluster.Pod).Ready),
	}
	if former := a.Baseline.Rejection; former != nil {
		rejection.Retries, rejection.Outage = former.Retries+1, rejection.Outage || former.Outage
	}
	rejection.Others = a.digestOfOthers(rejection)
	a.Baseline.Rejection, a.Rejected = rejection, true
}

// digestOfOthers covers what the workload follows besides the rejected objects.
func (a *assessor) digestOfOthers(rejection *baseline.Rejection) string {
	var others []marks.Name
	for _, input := range a.Inputs {
		if !rejection.Covers(input.ID) {
			others = append(others, input.ID)
		}
	}
	return a.digestOf(others...)
}

// digestOf covers what the workload would read of some objects now.
func (a *assessor) digestOf(names ...marks.Name) string {
	h := digest.New(a.Baseline.Salt, "keyturn/rejection/v1")
	for _, name := range names {
		h.AddMap(a.facts.Observations[name].Keys)
	}
	const digits = 16
	return h.Hex()[:digits]
}

// reviewRejection ends one whose objects have changed, or on which the workload has turned healthy.
func (a *assessor) reviewRejection() {
	rejection, last := a.Baseline.Rejection, a.Baseline.Last()
	if rejection == nil || a.isPartlyHidden() {
		return
	}
	current, lacksOne := 0, false
	for _, o := range a.Objects {
		if change := (baseline.Roll{Changes: rejection.Changes}).Change(o.ID); change != nil && (!o.Exists || change.Content == o.content) {
			current++
			lacksOne = lacksOne || o.Cause != NoCause || o.Behind || !o.Exists
		}
	}
	if current < len(rejection.Changes) || a.OnFailure == follow.Continue || !lacksOne && last != nil && last.Outcome == baseline.Completed {
		a.Baseline.Rejection, a.Rejected = nil, false
	}
}

// RetryAt returns when the workload's rejected values are tried again, or zero for never.
func (a Assessment) RetryAt() time.Time {
	r := a.Baseline.Rejection
	if r == nil || r.Outage || r.Retries >= len(retryAfter) || !a.startsPods() {
		return time.Time{}
	}
	return r.At.Add(retryAfter[r.Retries])
}

// startsPods is false if a roll would show nothing of a value, and leave it for the next pod to meet.
func (a Assessment) startsPods() bool { return a.Status.Replicas > 0 && !a.IsManual() }

// rollBack returns the roll that takes the workload off pins that it failed on, or nil.
func (a *assessor) rollBack() *Next {
	b, last := a.Baseline, a.Baseline.Last()
	if a.strayed {
		to := cluster.Marks{LiveHash: last.LiveHash, Pins: b.Pins}
		return a.pinnedRoll(baseline.Rollback, to, nil, "its pins were set back to a version that it failed on or that was revoked, so it returns to "+b.Pins.String())
	}
	if last == nil || last.Outcome != baseline.Failed || !last.Blamed || b.Former == nil || a.onFailure(*last) != follow.Rollback ||
		!last.Made(a.Template.Marks) || b.Former.Marks.Equal(a.Template.Marks) {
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
	return a.pinnedRoll(baseline.Rollback, b.Former.Marks, b.Former.Objects, fmt.Sprintf("%s, so it returns to %s", last.Detail, to))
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

// Halt is an object whose current value a workload has failed on.
type Halt struct {
	By cluster.Key
	// RetryAt is when that workload tries it again, or zero for never.
	RetryAt time.Time
}

// Halts returns those that the assessments of one namespace hold.
func Halts(assessments []*Assessment) map[marks.Name]Halt {
	halts := map[marks.Name]Halt{}
	for _, a := range assessments {
		for _, o := range a.Objects {
			if _, halted := halts[o.ID]; !halted && a.Baseline.Rejection.Covers(o.ID) {
				halts[o.ID] = Halt{By: a.Key, RetryAt: a.RetryAt()}
			}
		}
	}
	return halts
}

// halted keeps the workload off a value that it, or another reader, has failed on.
func (a *assessor) halted() *Wait {
	own, retryAt := a.Baseline.Rejection, a.RetryAt()
	// Another of its Secrets may have been the half that was missing.
	retries := own != nil && a.startsPods() && (!retryAt.IsZero() && !a.facts.Now.Before(retryAt) || own.Others != a.digestOfOthers(own))
	for _, o := range a.Objects {
		halt, halted := a.facts.Halts[o.ID]
		switch {
		case !o.callsForRoll() || o.step == leavePin && o.Pin != "":
		case own.Covers(o.ID) && retries:
			a.retries = true
		case own.Covers(o.ID):
			return a.unlessExpiring(Wait{Reason: cluster.Halted, Until: retryAt, Message: fmt.Sprintf("it failed on this value of %s", o.ID)})
		case halted:
			wait := a.unlessExpiring(Wait{Reason: cluster.Halted, Until: halt.RetryAt, Message: fmt.Sprintf("%s failed on this value of %s", halt.By, o.ID)})
			if wait != nil {
				return wait
			}
		}
	}
	return nil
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
		if a.IsBlockedBy(pod) && !last.Made(pod.Template.Marks) {
			stuck = append(stuck, pod.Identity)
		}
	}
	return stuck
}
