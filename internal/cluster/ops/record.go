package ops

import (
	"context"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// record stores the assessment's baseline, and rolls nothing.
func (o *Ops) record(ctx context.Context, _ *Plan, step *Step) error {
	// With a baseline, it can be pinned, or have the roll that a change was waiting for.
	step.Again = step.Again || step.State == roll.FirstSeen && slices.ContainsFunc(step.Objects, func(o roll.ObjectState) bool { return o.Cause != roll.NoCause })
	if err := o.save(ctx, step, step.Baseline); err != nil || step.Unrecorded == "" {
		return err
	}
	return o.Writer.Annotate(ctx, step.Identity, map[string]string{marks.Unrecorded: ""})
}

// save stores a baseline. The end of a roll is told of once it is on record,
// since only then will no later sync find it again.
func (o *Ops) save(ctx context.Context, step *Step, b baseline.Baseline) error {
	if err := o.saveBaseline(ctx, step.Identity, b, &step.memory.stored); err != nil || step.Ended == nil || step.Recorded != nil {
		return err
	}
	step.Recorded = step.Ended
	step.Restarted = step.Declared && step.Ended.Outcome == baseline.Completed
	for _, problem := range step.Problems {
		if step.Rejected && problem.Reason == cluster.Halted {
			o.tell(ctx, step, problem.Event())
		}
	}
	return nil
}
