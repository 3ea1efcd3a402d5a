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
	// Rolling has a roll under way, and needs no other.
	Rolling State = "Rolling"
)

// Facts is what Assess goes by.
type Facts struct {
	*follow.Follower
	Inventory *cluster.Inventory
	// Stored is nil if there is no baseline, and Salt then starts one.
	Stored *baseline.Baseline
	Salt   []byte
	// Observations has each of the follower's Inputs.
	Observations map[marks.Name]Observation
	// Answers are to the Questions of an earlier Assessment.
	Answers map[Question]cluster.PodPast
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
}

// Assessment is a follower's State, with all that its action and status need.
type Assessment struct {
	*follow.Follower
	State State
	// Objects has the state of each of the follower's Inputs.
	Objects []ObjectState
	// Wait is set in the state Waiting.
	Wait *Wait
	// Baseline is what to store unless a roll is made now.
	Baseline baseline.Baseline
	// Next is the roll that it needs, in the states Waiting and Due.
	Next *Next
	// Ended is a roll whose end Baseline is the first to record.
	Ended *baseline.Roll
	// SlotSince is since when its last roll counts against the cap, or zero.
	SlotSince time.Time
	Problems  []cluster.Problem
	// Recheck is when time alone can change any of this, or zero.
	Recheck time.Time
	// Questions would settle a doubt that was decided in favour of a roll.
	Questions []Question
	Memory    Memory
}

// assessor builds one Assessment.
type assessor struct {
	Assessment
	facts  Facts
	policy Policy
}

// Assess compares what a workload follows with its baseline and its pods.
//
// A Secret changes, so the workload is Waiting until the debounce is over, and
// then Due. The patch makes it Rolling, and healthy pods make it InSync. Had a
// deploy replaced the pods meanwhile, it would have gone straight to InSync.
func Assess(facts Facts, policy Policy) Assessment {
	a := &assessor{facts: facts, policy: policy}
	a.Follower, a.Baseline = facts.Follower, baseline.New(facts.Salt)
	if facts.Stored != nil {
		a.Baseline = *facts.Stored
	}
	a.followLastRoll()
	a.compare()
	if a.Baseline.Precedes(a.Template.LiveHash) {
		a.recoverRoll()
	}
	switch last := a.Baseline.Last(); {
	case facts.Stored == nil:
		a.State, a.Next = FirstSeen, nil
	case a.Next != nil:
		a.State = Due
		if a.Wait = a.reasonToWait(); a.Wait != nil {
			a.State = Waiting
			a.recheckAt(a.Wait.Until)
		}
	case last != nil && last.Outcome == baseline.UnderWay:
		a.State = Rolling
	default:
		a.State = InSync
	}
	a.notePending()
	a.findProblems()
	return a.Assessment
}

func (a *assessor) recheckAt(at time.Time) {
	if at.After(a.facts.Now) {
		a.Recheck = cluster.Earliest(a.Recheck, at)
	}
}

// recoverRoll deals with a roll whose patch went through, and whose record did
// not. If the content has moved on since, what the new pods got is not known.
func (a *assessor) recoverRoll() {
	next := a.nextRoll()
	if next.LiveHash != a.Template.LiveHash {
		a.Next = next
		return
	}
	a.Baseline, a.Next, a.Ended = next.made(a.Generation), nil, nil
	a.followLastRoll()
	a.compare()
}

// notePending keeps a waiting roll's place in the queue across restarts.
func (a *assessor) notePending() {
	if a.Next == nil {
		a.Baseline.Pending = nil
		return
	}
	pending := baseline.Pending{Since: cluster.Second(a.facts.Now)}
	if stored := a.Baseline.Pending; stored != nil {
		pending = *stored
		if a.State != Due {
			pending.QueuedBehind = 0
		}
	}
	a.Baseline.Pending = &pending
}
