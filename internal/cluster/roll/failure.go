package roll

import (
	"fmt"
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
func (a *assessor) reject(roll baseline.Roll, secondhand bool) {
	if a.onFailure(roll) == follow.Continue || roll.Purpose != baseline.Rotation && roll.Purpose != baseline.Adoption {
		return
	}
	rejection := &baseline.Rejection{
		Changes: roll.Changes, At: cluster.Second(a.facts.Now), Detail: roll.Detail, Outage: !anyReady(a.Pods),
		Secondhand: secondhand,
	}
	if former := a.Baseline.Rejection; former != nil {
		rejection.Retries, rejection.Outage = former.Retries+1, rejection.Outage || former.Outage
		rejection.Changes, rejection.Along = afterAnotherFailure(former, roll)
		rejection.Secondhand = secondhand && former.Secondhand
	} else if suspects, along := a.suspects(roll); len(suspects) > 0 && !secondhand {
		rejection.Changes, rejection.Along = suspects, along
	}
	rejection.Others = a.digestOfOthers(rejection)
	a.Baseline.Rejection, a.Rejected = rejection, true
}

// suspects returns the values of a failed roll that were in doubt before it: an
// earlier roll had not yet proved them, or had failed on them too. The others get a try
// alone, so that the renewals of a token are not tied to a bad password for good.
func (a *assessor) suspects(roll baseline.Roll) (suspects, along []baseline.Change) {
	for _, change := range roll.Changes {
		i := slices.IndexFunc(a.Inputs, func(input follow.Input) bool { return input.ID.String() == change.Object })
		if i < 0 {
			return nil, nil
		}
		// Only a pin can keep a value out of the next roll.
		name := a.Inputs[i].ID
		if suffix, former := roll.Pins[name], roll.FormerPins[name]; former != "" && (suffix == former || a.failedBefore(name, suffix)) {
			suspects = append(suspects, change)
		} else {
			along = append(along, change)
		}
	}
	return suspects, along
}

// failedBefore is FailedOn as it was before the last roll.
func (a Assessment) failedBefore(name marks.Name, suffix string) bool {
	a.Baseline.History = a.Baseline.History[:len(a.Baseline.History)-1]
	return a.FailedOn(name, suffix)
}

// afterAnotherFailure does not blame what only went along with a try of the rejected
// values, so a halt does not spread to each Secret that changes while it lasts.
func afterAnotherFailure(former *baseline.Rejection, roll baseline.Roll) (rejected, along []baseline.Change) {
	along = slices.DeleteFunc(slices.Clone(roll.Changes), func(change baseline.Change) bool {
		return slices.ContainsFunc(former.Changes, func(c baseline.Change) bool { return c.Object == change.Object })
	})
	if len(along) == len(roll.Changes) {
		return slices.Concat(former.Changes, roll.Changes), nil
	}
	// Only a pin can keep a rejected value out of the next roll.
	for _, change := range former.Changes {
		if !slices.ContainsFunc(roll.FormerPins.Names(), func(name marks.Name) bool { return name.String() == change.Object }) {
			return slices.Concat(former.Changes, along), nil
		}
	}
	return former.Changes, along
}

// triesAlone reports whether the next roll is for what went along with a failed one.
func (a *assessor) triesAlone() bool {
	return slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return a.Baseline.Rejection.TookAlong(o.ID) && o.Cause.bringsValue() })
}

// reviewAlong forgets what has changed again, or has worked alone.
func (a *assessor) reviewAlong() {
	rejection, last := *a.Baseline.Rejection, a.Baseline.Last()
	// A roll whose pods cannot start will never tell, so it holds nobody back.
	isOpen := last != nil && (last.Outcome == baseline.UnderWay ||
		last.Outcome == baseline.Failed && !last.Served && (last.Blamed || !slices.ContainsFunc(a.podsOf(*last), cannotStart)))
	rejection.Along = slices.DeleteFunc(slices.Clone(rejection.Along), func(change baseline.Change) bool {
		return !slices.ContainsFunc(a.Objects, func(o ObjectState) bool {
			return o.ID.String() == change.Object && o.content == change.Content && (o.Cause.bringsValue() || isOpen)
		})
	})
	a.Baseline.Rejection = &rejection
}

// isHaltedElsewhere reports whether a reader has failed on something that a roll has brought.
func (a *assessor) isHaltedElsewhere(changes []baseline.Change) bool {
	return slices.ContainsFunc(a.Inputs, func(input follow.Input) bool {
		_, halted := a.facts.Halts[input.ID]
		change, seen := baseline.ChangeOf(changes, input.ID), a.facts.Observations[input.ID]
		return halted && change != nil && (seen.Absent || change.Content == seen.content)
	})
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
		if change := baseline.ChangeOf(rejection.Changes, o.ID); change != nil && (!o.Exists || change.Content == o.content) {
			current++
			// To be put back on the value by `rollout undo` is not to be healthy on it.
			lacksOne = lacksOne || o.Cause != NoCause || o.Behind || !o.Exists || last != nil && o.Pin != last.Pins[o.ID]
		}
	}
	// After the first failure, what went along may have been the cause.
	hasChanged := current < len(rejection.Changes) || rejection.Retries == 0 && slices.ContainsFunc(a.Objects, func(o ObjectState) bool {
		return rejection.TookAlong(o.ID) && o.Exists && baseline.ChangeOf(rejection.Along, o.ID).Content != o.content
	})
	turnedHealthy := !lacksOne && last != nil && last.Worked()
	if hasChanged || a.OnFailure == follow.Continue || turnedHealthy || rejection.Secondhand && !a.isHaltedElsewhere(rejection.Changes) {
		a.Baseline.Rejection, a.Rejected = nil, false
	} else if len(rejection.Along) > 0 {
		a.reviewAlong()
	}
}

// RetryAt returns when the workload's rejected values are tried again, or zero for never.
func (a Assessment) RetryAt() time.Time {
	r := a.Baseline.Rejection
	if r == nil || r.Outage || r.Secondhand || r.Retries >= len(retryAfter) || !a.startsPods() {
		return time.Time{}
	}
	return r.At.Add(retryAfter[r.Retries])
}

// startsPods is false if a roll would show nothing of a value, and leave it for the next pod to meet.
func (a Assessment) startsPods() bool {
	return a.Status.Replicas > a.Status.Partition && !a.IsManual()
}

// Halt is an object whose current value a workload has failed on.
type Halt struct {
	By cluster.Key
	// RetryAt is when that workload tries it again, or zero for never.
	RetryAt time.Time
	// IsAlong means that the object only went along with one that it failed on.
	IsAlong bool

	// isTried means that it is trying the value again, or is due to. If that
	// try has to wait, only has what the workload follows.
	isTried bool
	only    *follow.Follower
}

// holds reports whether a new value of another object is to wait for the halted one's
// next try, since the two may only work together. A try that may be days away holds
// only what it will include.
func (h Halt) holds(other marks.Name) bool {
	return h.isTried && (h.only == nil || h.only.Follows(other))
}

// Halts returns those that the assessments of one namespace hold.
func Halts(assessments []*Assessment) map[marks.Name]Halt {
	halts := map[marks.Name]Halt{}
	for _, covers := range []func(*baseline.Rejection, marks.Name) bool{(*baseline.Rejection).Covers, (*baseline.Rejection).TookAlong} {
		for _, a := range assessments {
			for _, o := range a.Objects {
				if _, halted := halts[o.ID]; !halted && covers(a.Baseline.Rejection, o.ID) && !a.Baseline.Rejection.Secondhand {
					halts[o.ID] = a.haltFor(o.ID)
				}
			}
		}
	}
	return halts
}

func (a Assessment) haltFor(name marks.Name) Halt {
	last := a.Baseline.Last()
	halt := Halt{By: a.Key, RetryAt: a.RetryAt(), IsAlong: !a.Baseline.Rejection.Covers(name)}
	halt.isTried = a.mayRetry || a.IsUnderWay() && last.Change(name) != nil && last.Purpose != baseline.Rollback
	if a.retryWaits() {
		halt.only = a.Follower
	}
	return halt
}

// retryWaits reports whether a retry is due, and is kept back for longer than a moment.
func (a Assessment) retryWaits() bool {
	return a.mayRetry && a.Wait != nil && a.Wait.Reason != cluster.Debouncing
}

// isRetryDue reports whether the workload is to try its rejected values again.
func (a *assessor) isRetryDue() bool {
	own, retryAt := a.Baseline.Rejection, a.RetryAt()
	// Another of its Secrets may have been the half that was missing. That is worth one outage, and no more.
	gotOtherHalf := own != nil && own.Others != a.digestOfOthers(own) && !own.Secondhand && (!own.Outage || own.Retries == 0)
	return a.startsPods() && (!retryAt.IsZero() && !a.facts.Now.Before(retryAt) || gotOtherHalf)
}

// halted keeps the workload off a value that it, or another reader, has failed on.
func (a *assessor) halted() *Wait {
	own, retryAt := a.Baseline.Rejection, a.RetryAt()
	for _, o := range a.Objects {
		halt, halted := a.haltOf(o)
		switch {
		case !o.callsForRoll() || o.step == leavePin && o.Pin != "":
		case own.Covers(o.ID) && a.mayRetry, own.TookAlong(o.ID) && !halted:
			a.retries = true
		case own.Covers(o.ID):
			return a.unlessExpiring(Wait{Reason: cluster.Halted, Until: retryAt, Message: fmt.Sprintf("it failed on this value of %s", o.ID)})
		case halted:
			message := fmt.Sprintf("%s failed on this value of %s", halt.By, o.ID)
			if halt.IsAlong {
				message = fmt.Sprintf("%s has had this value of %s only beside one that may be bad, and has yet to run well on it alone", halt.By, o.ID)
			}
			if wait := a.unlessExpiring(Wait{Reason: cluster.Halted, Until: halt.RetryAt, Message: message}); wait != nil {
				return wait
			}
		}
	}
	return nil
}
