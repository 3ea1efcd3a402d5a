// Package roll names the state of a workload that follows something: whether it
// needs a roll, why that waits, and how its last one stands. It makes no request
// and reads no clock.
package roll

import (
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/schedule"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// State is what a follower needs next. Each has one action, in package ops.
type State string

// The states.
const (
	// FirstSeen has no baseline, and needs one. It is not rolled.
	FirstSeen State = "FirstSeen"
	// InSync needs no roll, and has none under way.
	InSync State = "InSync"
	// Waiting needs a roll, and something stands in its way.
	Waiting State = "Waiting"
	// Due needs a roll, and only a slot for it.
	Due State = "Due"
	// Urgent needs a roll now, because its pods fail or cannot start. It takes no slot.
	Urgent State = "Urgent"
	// Rolling has a roll under way, and needs no other.
	Rolling State = "Rolling"
	// CopyMissing is pinned to a copy that is gone, and can be made again.
	CopyMissing State = "CopyMissing"
	// PodStuck is a StatefulSet whose roll cannot go on until a pod is deleted.
	PodStuck State = "PodStuck"
)

// Facts is what Assess goes by.
type Facts struct {
	*follow.Follower
	Inventory *cluster.Inventory
	// Stored is nil if there is no baseline, and Salt then starts one.
	Stored *baseline.Baseline
	Salt   []byte
	// Observations has all that Needs names.
	Observations map[marks.Name]Observation
	// Halts are those of the whole namespace, from an earlier Assessment of each follower.
	Halts map[marks.Name]Halt
	// LastPodUnbound means that admission passed over the namespace's newest pod with pins.
	LastPodUnbound bool
	// Answers are to the Questions of an earlier Assessment.
	Answers Answers
	// Memory is that of the last Assessment by this process, if there was one.
	Memory Memory
	Now    time.Time
}

// Memory is what is worth knowing next time, and not worth a write. Without it
// a roll can come later, or be one too many, but none is lost.
type Memory struct {
	debounce schedule.Debounce
	// lastStart is the latest start of a pod that was seen while all was in sync.
	lastStart time.Time
	// refusedAt is when a copy was last refused.
	refusedAt time.Time
	// forced means that Policy.Force has had its one roll.
	forced bool
}

// Assessment is a follower's State, with all that its action and status need.
type Assessment struct {
	*follow.Follower
	State State
	// Objects has the state of each of the follower's Inputs.
	Objects []ObjectState
	// Next is the roll that it needs, if any, and Wait what stands in its way, if anything.
	Next *Next
	Wait *Wait
	// IsOverdue means that a wait of a planned kind may not end by itself: it has had
	// no slot for so long that nothing may be giving them out, or an earlier stage was undone.
	IsOverdue bool
	// IsImminent means that its turn has only just come, and a controller is about to make the roll.
	IsImminent bool
	// StuckPods are those to delete in the state PodStuck.
	StuckPods []cluster.Identity
	// Baseline is what to store unless a roll is made now.
	Baseline baseline.Baseline
	// Ended is a roll whose end Baseline is the first to record, and Rejected means
	// that this end halts a rotation.
	Ended    *baseline.Roll
	Rejected bool
	// WayBack are the pins that it would be returned to, if its last roll failed.
	WayBack copies.Pins
	// SlotSince is since when its last roll counts against the cap, or zero.
	SlotSince time.Time
	// SoakUntil is when its last roll will have been healthy for long enough, or zero.
	SoakUntil time.Time
	Problems  []cluster.Problem
	// Recheck is when time alone can change any of this, or zero.
	Recheck   time.Time
	Questions Questions
	Memory    Memory

	// passesStages means that its roll waits for no other reader.
	passesStages bool
	// onlyStageOf is the object that is being revoked, if its roll is for that. It waits for the readers of no other.
	onlyStageOf marks.Name
	// mayRetry means that its rejected values are due for another try, and retries that
	// the next roll is that try, for which it needs no turn.
	mayRetry, retries bool
	// noWayBack says why a failed roll cannot be rolled back, if that is so.
	noWayBack string
	// isDown means that it has a rejection, that pods fail on their pins, and that none is Ready.
	isDown bool
	// otherValueAt is when a workload that is down is tried on its other value, or zero.
	otherValueAt time.Time
}

// assessor builds one Assessment.
type assessor struct {
	Assessment
	facts  Facts
	policy Policy
	// strayed means that someone has put back pins that the workload failed on.
	strayed bool
}

// Assess compares what a workload follows with its baseline and its pods.
//
// A Secret changes, so the workload is Waiting until the debounce is over, and
// then Due. The patch makes it Rolling, and healthy pods make it InSync. Had a
// deploy replaced the pods meanwhile, it would have gone straight to InSync. Had
// it been live-pinned and a new pod crashed, it would have been Urgent, for the
// rollback, and then Waiting for a better value.
func Assess(facts Facts, policy Policy) Assessment {
	a := &assessor{facts: facts, policy: policy}
	a.Follower, a.Baseline, a.Memory = facts.Follower, baseline.New(facts.Salt), facts.Memory
	if facts.Stored != nil {
		a.Baseline = *facts.Stored
	}
	a.policy.Force = policy.Force && !a.Memory.forced
	a.catchUp()
	// Under revoke, nothing hangs on the soak of a roll that has no way back.
	if policy.Revoking.Name != "" && !a.canReturnTo(a.Baseline.Former) {
		a.policy.Soak = 0
	}
	a.heedIgnore()
	a.noteService()
	a.followLastRoll()
	a.judgeReturn()
	a.noteOutage()
	a.noticeUndo()
	a.compare()
	a.recoverLiveHash()
	a.reviewRejection()
	a.mayRetry, a.WayBack = a.isRetryDue(), a.openWayBack()
	if facts.Stored != nil {
		a.chooseRoll()
	}
	a.State = a.name()
	a.notePending()
	a.findProblems()
	return a.Assessment
}

func (a *assessor) name() State {
	last := a.Baseline.Last()
	switch {
	case a.facts.Stored == nil:
		return FirstSeen
	case len(a.Remakes()) > 0 && (a.Next == nil || a.Wait != nil || !a.Next.Urgent):
		return CopyMissing
	case a.Next != nil && a.Wait == nil && a.Next.Urgent:
		return Urgent
	case a.Next != nil && a.Wait == nil:
		return Due
	}
	if a.StuckPods = a.stuckPods(); len(a.StuckPods) > 0 {
		return PodStuck
	}
	switch {
	case a.Next != nil:
		return Waiting
	case last != nil && last.Outcome == baseline.UnderWay:
		return Rolling
	}
	return InSync
}

func (a *assessor) recheckAt(at time.Time) {
	if at.After(a.facts.Now) {
		a.Recheck = cluster.Earliest(a.Recheck, at)
	}
}

// notePending keeps a waiting roll's place in the queue across restarts.
func (a *assessor) notePending() {
	if a.Next == nil {
		a.Baseline.Pending, a.Memory.debounce = nil, schedule.Debounce{}
		return
	}
	pending := baseline.Pending{Since: cluster.Second(a.facts.Now)}
	if stored := a.Baseline.Pending; stored != nil {
		pending = *stored
		if a.State != Due {
			pending.QueuedBehind = 0
		}
	}
	pending.Originals, pending.GathersSince = nil, a.gathersSince()
	for _, o := range a.Objects {
		if o.Pin != "" {
			pending.Originals = with(pending.Originals, o.ID.String(), a.digestOf(o.ID))
		}
	}
	a.Baseline.Pending, a.IsOverdue = &pending, pending.QueuedBehind > 0 && a.facts.Now.Sub(pending.Since) > time.Hour
}

// waiting returns the assessment of a roll that was Due, and must wait after all.
func (a Assessment) waiting(wait Wait) Assessment {
	pending := *a.Baseline.Pending
	pending.QueuedBehind = 0
	a.State, a.Wait, a.Baseline.Pending, a.Recheck = Waiting, &wait, &pending, cluster.Earliest(a.Recheck, wait.Until)
	return a
}
