package roll

import "slices"

// deferWhatCannotMove keeps one object from standing in the way of a roll that
// another needs more: a new value does not wait for a first pin or for another's
// halt, and a roll that is pressing neither waits for nor takes an invalid value.
func (a *assessor) deferWhatCannotMove() {
	if a.hasCause(Cause.bringsValue) && slices.ContainsFunc(a.Objects, ObjectState.isAdopted) && a.cannotBind() != nil {
		a.deferAdoption()
	}
	for i := range a.Objects {
		o := &a.Objects[i]
		a.repairFirst(o)
		if a.mustStay(*o) {
			o.deferred, o.step, o.rolled = true, leavePin, a.Baseline.Objects[o.ID.String()]
		}
	}
}

func (a *assessor) hasCause(match func(Cause) bool) bool {
	return slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return match(o.Cause) })
}

// mustStay reports whether an object is to be left out of the next roll.
func (a *assessor) mustStay(o ObjectState) bool {
	own, seen := a.Baseline.Rejection, a.facts.Observations[o.ID]
	halt, halted := a.haltOf(o)
	if o.Cause == Chosen {
		return halted && a.hasCause(Cause.bringsValue)
	}
	// That roll has no way back, and is no reason to risk a new value.
	if o.Cause == Changed && o.Pin != "" && a.Object(a.policy.Revoking).onlyFreesCopy {
		return true
	}
	if fault, _ := seen.certificateFault(a.facts.Now); o.Cause != Changed || o.Pin == "" || !halted && fault == "" && !seen.Revoked {
		return false
	}
	leavesLeak := o.ID != a.policy.Revoking && a.isRevoking()
	if a.hasCause(Cause.stopsPods) || leavesLeak || own.Covers(o.ID) && a.triesAlone() {
		return true
	}
	if !halted || a.renewsBefore(o, halt.RetryAt) {
		return false
	}
	// Unless the two are being tried together, another value does not wait for a halt that may never end.
	// A workload whose pods fail cannot wait for that try either, and would take the halted value along.
	anotherMayGo := slices.ContainsFunc(a.Objects, func(other ObjectState) bool {
		_, halted := a.haltOf(other)
		return other.callsForRoll() && other.Cause.bringsValue() && !halted && !own.Covers(other.ID) && (!halt.holds(other.ID) || a.failsOnOldPins())
	})
	passesHalt := a.policy.Force || o.ID == a.policy.Revoking && a.isRevoking() || own.Covers(o.ID) && a.mayRetry
	return a.expiresBefore(halt.RetryAt) || anotherMayGo && !passesHalt
}

// haltOf leaves out what went along with the workload's own failed try, which is halted only for the others.
func (a *assessor) haltOf(o ObjectState) (Halt, bool) {
	halt, halted := a.facts.Halts[o.ID]
	return halt, halted && (halt.By != a.Key || !a.Baseline.Rejection.TookAlong(o.ID))
}

func (a *assessor) deferAdoption() {
	for i := range a.Objects {
		if o := &a.Objects[i]; o.isAdopted() {
			o.step, o.deferred = leavePin, o.Cause == Chosen
		}
	}
}
