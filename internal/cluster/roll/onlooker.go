package roll

import (
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
)

// This is for status, which has no debounce, and finds a roll Due before a
// controller has had the time to make it. A baseline tells whether one wrote it.

// reactionTime is how long a controller may take. It also covers clocks that differ.
const reactionTime = 10 * time.Second

// LastTurnEnded returns when the latest roll that others may have waited for was through its soak.
func LastTurnEnded(assessments []Assessment, soak time.Duration) (at time.Time) {
	for _, a := range assessments {
		if last := a.Baseline.Last(); last != nil && last.Outcome == baseline.Completed {
			at = cluster.Latest(at, last.Ended.Add(soak))
		}
	}
	return at
}

// UnderController returns the assessment of a roll that is Due, as it stands for the
// controller that wrote its baseline. turnEnded is its namespace's LastTurnEnded.
func (a Assessment) UnderController(turnEnded, now time.Time) Assessment {
	if a.Baseline.Debounce == 0 {
		return a
	}
	var changed time.Time
	for _, o := range a.Objects {
		if o.callsForRoll() {
			changed = cluster.Latest(changed, o.Changed)
		}
	}
	if until := changed.Add(a.Baseline.Debounce); a.Baseline.Pending.QueuedBehind == 0 && now.Before(until.Add(reactionTime)) {
		return a.waiting(*debounceWait(until))
	}
	a.IsImminent = now.Before(turnEnded.Add(reactionTime))
	return a
}
