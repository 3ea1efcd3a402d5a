package ops

import (
	"context"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// roll patches the pod template, and then records that. The other order would
// lose a roll to a crash in between, and this one finds the patch already made.
// The patch applies only to the workload as it was read, so of two who sync at
// once, the one with the older facts loses.
func (o *Ops) roll(ctx context.Context, p *Plan, step *Step) error {
	next := step.Next
	patched, err := o.Writer.PatchTemplate(ctx, step.Workload, map[string]string{marks.LiveHash: next.LiveHash})
	if err != nil {
		return err
	}
	if patched.Template.LiveHash != next.LiveHash {
		step.Assessment = step.Ignored()
		return o.record(ctx, p, step)
	}
	step.confirmRestart()
	step.Assessment = step.Made(patched.Generation)
	step.Rolled, step.memory.slotSince = next.Cause, step.SlotSince
	event := cluster.Event{Reason: cluster.Rolled, Message: next.Cause}
	if step.IsManual() {
		event.Reason, event.Message = cluster.NothingRestarted, next.Cause+"; "+roll.ManualAdvice
	} else if !step.Declared {
		step.Restarted = true
	}
	o.tell(ctx, step, event)
	return o.saveBaseline(ctx, step.Identity, step.Baseline, &step.memory.stored)
}

// tell leaves an Event on the workload, and on each Rollout that refers to it.
func (o *Ops) tell(ctx context.Context, step *Step, event cluster.Event) {
	for _, event.Object = range append([]cluster.Identity{step.Identity}, step.Rollouts...) {
		o.Events.Record(ctx, event)
	}
}
