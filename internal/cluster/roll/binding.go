package roll

import (
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
)

const (
	// admissionPoll is how often admission is asked about while a roll waits for it.
	admissionPoll = 10 * time.Second
	// readoptAfter keeps keyturn from fighting something that takes the pins off again.
	readoptAfter = time.Hour

	turnOnAdmission = "set admission.mode to policy or webhook in keyturn-controller's chart, and check that it serves this namespace"
)

// LastPodUnbound reports whether admission passed over the newest pod with pins.
func LastPodUnbound(inv *cluster.Inventory) (unbound bool) {
	var newest time.Time
	for _, pod := range inv.Pods {
		switch {
		case len(pod.Template.Pins) == 0 || pod.Created.Before(newest):
		case pod.Created.After(newest):
			newest, unbound = pod.Created, pod.HasUnbound()
		default:
			unbound = unbound || pod.HasUnbound()
		}
	}
	return unbound
}

// binds reports whether a pod that is created now can be expected to get its pins.
func (a *assessor) binds() bool {
	answer := a.admission()
	return answer.isYes() || !answer.isNo() && !a.facts.LastPodUnbound
}

// cannotBind keeps a workload from being adopted until pods are seen to get their pins.
func (a *assessor) cannotBind() *Wait {
	switch {
	case !a.binds():
		return &Wait{Reason: cluster.NotBound, Until: a.facts.Now.Add(admissionPoll), Message: "admission does not point new pods at their copies; " + turnOnAdmission}
	case a.facts.LastPodUnbound:
		return &Wait{Reason: cluster.NotBound, Message: "the namespace's newest pod with pins did not get them, and must be replaced first"}
	}
	return nil
}

// failsUnbound reports whether a pod that did not get its pins crashes.
func (a *assessor) failsUnbound() bool {
	return slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool { return pod.Failing() && pod.HasUnbound() })
}

// repairFirst has pods that missed their pin get it before it moves, if the
// original that they read instead is halted, or crashes them.
func (a *assessor) repairFirst(o *ObjectState) {
	_, halted := a.facts.Halts[o.ID]
	if o.Cause != Changed || len(o.UnboundPods) == 0 || a.IsManual() || o.ID == a.policy.Revoking || a.policy.Force || !halted && !a.failsUnbound() || !a.binds() {
		return
	}
	o.Cause, o.Keys, o.step, o.rolled = Unbound, nil, leavePin, a.Baseline.Objects[o.ID.String()]
	o.rolled.Other = nil
}

// notReadyToPin is for a roll that brings no new value, and so can wait for a good moment.
func (a *assessor) notReadyToPin() *Wait {
	last := a.Baseline.Last()
	switch a.Next.Purpose {
	case baseline.Adoption:
		if wait := a.cannotBind(); wait != nil {
			return wait
		}
		if last != nil && last.Purpose == baseline.Adoption && last.Outcome == baseline.Superseded && a.facts.Now.Before(last.Started.Add(readoptAfter)) {
			return &Wait{Reason: cluster.PatchIgnored, Until: last.Started.Add(readoptAfter), Message: "something took its pins off as soon as they were written; " +
				"keyturn tries again after an hour, or on `" + a.forceCommand() + "`"}
		}
		// A roll on top of one that soaks would cut that short.
		if a.IsUnderWay() || a.Status.Health != kinds.Healthy && (!a.IsManual() || slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool { return !pod.Ready() })) {
			return &Wait{Reason: cluster.AwaitingRollout, Message: "it is pinned once all its pods are Ready and up to date"}
		}
	case baseline.Repair:
		if !a.binds() {
			return a.cannotBind()
		}
		if last != nil && last.Purpose == baseline.Repair && a.facts.LastPodUnbound {
			return &Wait{Reason: cluster.NotBound, Message: "a roll to repair that gave such pods again; " + turnOnAdmission + ", then run `" + a.forceCommand() + "`"}
		}
	}
	return nil
}
