package roll

import (
	"fmt"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// This is the guard against a workload that changes what it follows each time
// it starts.
//
// A change counts if it comes during a roll or within LoopWindow of its end.
// After LoopLimit rolls in a row on such changes, the next is put off. That
// still serves a person who made many edits in a row. If even the late roll is
// followed by one, rolls stop until a change comes that does not count.
const (
	// coolDownWindows is how many LoopWindows the late roll is put off by.
	coolDownWindows = 5
	// longestRollout keeps a workload that is never quite healthy from having
	// each of its renewals counted.
	longestRollout = time.Hour
)

// streak returns what Baseline.Streak becomes by a roll for a change at that time.
func (a *assessor) streak(changed time.Time) int {
	b := a.Baseline
	ended := b.RolledAt
	switch last := b.Last(); {
	case last == nil:
	case last.Outcome == baseline.Completed:
		ended = last.Ended
	case a.Status.Health != kinds.Healthy:
		ended = a.facts.Now
	}
	if b.Rolls == 0 || changed.After(cluster.Earliest(ended, b.RolledAt.Add(longestRollout)).Add(a.policy.LoopWindow)) {
		return 1
	}
	return b.Streak + 1
}

func (a *assessor) looping() *Wait {
	streak, limit := a.Next.after.Streak, a.policy.LoopLimit
	// Whoever mends a failing workload writes often. Pods that break their own Secret are still stopped, later.
	// Those extra rolls do not use up the late one.
	if last := a.Baseline.Last(); a.Next.Urgent {
		limit *= 2
	} else if last != nil && last.Urgent && streak <= 2*limit+1 {
		streak = min(streak, limit+1)
	}
	if limit == 0 || a.Next.Purpose != baseline.Rotation || streak <= limit {
		return nil
	}
	wait := &Wait{Reason: cluster.Looping}
	outcome := "rolls have stopped"
	if streak == limit+1 {
		wait.Until = a.Baseline.RolledAt.Add(coolDownWindows * a.policy.LoopWindow)
		if !a.facts.Now.Before(wait.Until) {
			return nil
		}
		outcome = "the next waits until " + stamp(wait.Until)
	}
	wait.Message = fmt.Sprintf("each of the last %d rolls was followed at once by another change, so %s. "+
		"If the pods write it themselves, list it in %s; to roll now, run `%s`", streak-1, outcome, marks.Ignore, a.forceCommand())
	return wait
}
