package ops

import (
	"slices"

	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// RotationOutcome is how one change of one object ended, across its readers.
type RotationOutcome string

// The outcomes. A value that is tried again can have several.
const (
	// RotationCompleted has reached every reader, and RotationFailed too, but one is not healthy on it.
	RotationCompleted RotationOutcome = "completed"
	RotationFailed    RotationOutcome = "failed"
	// RotationHalted stopped at a reader, and RotationRolledBack also took that one back.
	RotationHalted     RotationOutcome = "halted"
	RotationRolledBack RotationOutcome = "rolled_back"
)

// Rotations returns the outcome of each that Apply has brought to an end.
func (p *Plan) Rotations() map[marks.Name]RotationOutcome {
	ended := map[marks.Name]RotationOutcome{}
	for _, step := range p.Steps {
		if step.Recorded == nil || step.Recorded.Purpose != baseline.Rotation && step.Recorded.Purpose != baseline.Forward {
			continue
		}
		for _, o := range step.Objects {
			switch {
			case step.Recorded.Change(o.ID) == nil:
			// The rollback's patch can lose a race, and be made by the next sync.
			case step.Rejected && (step.Baseline.Last().Purpose == baseline.Rollback || step.Next != nil && step.Next.Purpose == baseline.Rollback):
				ended[o.ID] = RotationRolledBack
			case step.Rejected:
				ended[o.ID] = RotationHalted
			case ended[o.ID] == "":
				if outcome := p.outcomeOf(o.ID); outcome != "" {
					ended[o.ID] = outcome
				}
			}
		}
	}
	return ended
}

// outcomeOf returns "" while a reader has yet to roll, or to finish that.
func (p *Plan) outcomeOf(name marks.Name) RotationOutcome {
	outcome := RotationCompleted
	for _, step := range p.Steps {
		last := step.Baseline.Last()
		switch {
		case !slices.ContainsFunc(step.Objects, func(o roll.ObjectState) bool { return o.ID == name }):
		case step.Object(name).Cause == roll.Changed, step.Baseline.Rejection.Covers(name):
			return ""
		case last == nil || last.Change(name) == nil:
		case last.Outcome == baseline.UnderWay:
			return ""
		case last.Outcome == baseline.Failed:
			outcome = RotationFailed
		}
	}
	return outcome
}
