package roll

import (
	"fmt"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Policy sets the guard against a workload that changes what it follows each
// time it starts.
//
// A change is an echo if it comes during a roll or within LoopWindow of its
// end. After LoopLimit rolls in a row on echoes, the next is put off. That
// still serves a person who made many edits in a row. If even the late roll
// has an echo, rolls stop until a change comes that is not one.
type Policy struct {
	// LoopLimit turns the guard off if it is 0.
	LoopLimit  int
	LoopWindow time.Duration
}

// DefaultPolicy is what both programs use unless told otherwise.
var DefaultPolicy = Policy{LoopLimit: 5, LoopWindow: 2 * time.Minute}

const (
	// coolDownWindows is how many LoopWindows the late roll is put off by.
	coolDownWindows = 5
	// longestRollout keeps a workload that is never quite healthy from having
	// each of its renewals taken for an echo.
	longestRollout = time.Hour
)

// streak returns what Baseline.Streak becomes by a roll for this change.
func (p Policy) streak(stored Baseline, changed, lastRolling time.Time) int {
	if limit := stored.RolledAt.Add(longestRollout); lastRolling.After(limit) {
		lastRolling = limit
	}
	if stored.Rolls == 0 || changed.After(latest(stored.RolledAt, lastRolling).Add(p.LoopWindow)) {
		return 1
	}
	return stored.Streak + 1
}

func looping(d Decision, _ Surroundings, p Policy) *Wait {
	if p.LoopLimit == 0 || d.Rolled.Streak <= p.LoopLimit {
		return nil
	}
	wait := &Wait{Reason: cluster.Looping}
	outcome := "rolls have stopped"
	if d.Rolled.Streak == p.LoopLimit+1 {
		wait.Until = d.facts.Baseline.RolledAt.Add(coolDownWindows * p.LoopWindow)
		if !d.facts.Now.Before(wait.Until) {
			return nil
		}
		outcome = "the next waits until " + wait.Until.Format(time.RFC3339)
	}
	wait.Message = fmt.Sprintf("each of the last %d rolls was followed at once by another change, so %s. "+
		"If the pods write it themselves, list it in %s; to roll now, run `kubectl keyturn sync --force`",
		d.Rolled.Streak-1, outcome, marks.Ignore)
	return wait
}
