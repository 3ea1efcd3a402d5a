package roll

import "slices"

// deferWhatCannotMove keeps one object from standing in the way of a roll that
// another needs more: a new value does not wait for a first pin, and a roll that
// is pressing neither waits for nor takes a value that is halted or invalid.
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
	halt, halted := a.facts.Halts[o.ID]
	// What went along with its own failed try is halted only for the others.
	halted = halted && (halt.By != a.Key || !own.TookAlong(o.ID))
	if o.Cause == Chosen {
		return halted && a.hasCause(Cause.bringsValue)
	}
	if fault, _ := seen.certificateFault(a.facts.Now); o.Cause != Changed || o.Pin == "" || !halted && fault == "" && !seen.Revoked {
		return false
	}
	leavesLeak := o.ID != a.policy.Revoking && a.Object(a.policy.Revoking).Cause.bringsValue()
	renewsAnother := halted && !a.renewsBefore(o, halt.RetryAt) && a.expiresBefore(halt.RetryAt)
	return a.hasCause(Cause.stopsPods) || leavesLeak || renewsAnother || own.Covers(o.ID) && a.triesAlone()
}

func (a *assessor) deferAdoption() {
	for i := range a.Objects {
		if o := &a.Objects[i]; o.isAdopted() {
			o.step, o.deferred = leavePin, o.Cause == Chosen
		}
	}
}
