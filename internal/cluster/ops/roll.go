package ops

import (
	"context"
	"errors"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// roll writes what it intends into the baseline, makes the copies, patches the
// pod template, and records that it has. So a crash at any point leaves a roll
// that is either still due or found to be made, gc keeps the copies from the
// start, and no template names one that was never there. The patch applies only
// to the workload as it was read, so of two who sync at once, the one with the
// older facts loses.
func (o *Ops) roll(ctx context.Context, p *Plan, step *Step) error {
	next := step.Next
	wanted, err := o.nameCopies(ctx, p, next.Moves)
	if err != nil {
		return o.recordRefusal(ctx, p, step, err)
	}
	moved := copies.Pins{}
	for _, c := range wanted {
		moved[c.original.ID()] = c.suffix
	}
	after := next.Baseline(moved)
	to := after.Last().Marks
	// The copy that was gone has the name that a new one gets.
	if to.Equal(step.Template.Marks) {
		return o.recordRefusal(ctx, p, step, o.makeCopies(ctx, wanted))
	}
	if err := o.save(ctx, step, step.Baseline.Intending(after, step.Generation)); err != nil {
		return err
	}
	if err := o.makeCopies(ctx, wanted); err != nil {
		return o.recordRefusal(ctx, p, step, err)
	}
	patched, err := o.Writer.PatchTemplate(ctx, step.Workload, annotationsFor(step.Template.Marks, to))
	if err != nil {
		return err
	}
	if !patched.Template.Equal(to) {
		step.Assessment = step.Ignored()
		return o.record(ctx, p, step)
	}
	after.Generation = patched.Generation
	step.Assessment, step.Rolled = step.Made(after), next.Cause
	event := cluster.Event{Reason: cluster.Rolled, Message: next.Cause}
	switch {
	case step.IsManual():
		event.Reason, event.Message = cluster.NothingRestarted, next.Cause+"; "+roll.ManualAdvice
	case next.Purpose == baseline.Rollback:
		event.Reason, event.Warning = cluster.RolledBack, true
	}
	step.Restarted = step.Restarted || !step.IsManual() && !step.Declared
	o.tell(ctx, step, event)
	return o.save(ctx, step, after)
}

// annotationsFor returns those to set, and only those: keyturn owns no field that it need not.
func annotationsFor(from, to cluster.Marks) map[string]string {
	annotations := map[string]string{}
	if to.LiveHash != from.LiveHash {
		annotations[marks.LiveHash] = to.LiveHash
	}
	if !to.Pins.Equal(from.Pins) {
		annotations[marks.Pins] = to.Pins.String()
	}
	return annotations
}

// recordRefusal takes the error of making copies. If one was refused, the
// workload is to follow that object without a pin, which takes another step.
func (o *Ops) recordRefusal(ctx context.Context, p *Plan, step *Step, err error) error {
	var refused *refusal
	if errors.As(err, &refused) {
		step.Assessment = step.Refused(refused.original, refused.message, o.Clock.Now())
	} else if err != nil {
		return err
	}
	step.Again = true
	return o.record(ctx, p, step)
}

// remake makes the copies again that are gone, under the names that they had.
func (o *Ops) remake(ctx context.Context, p *Plan, step *Step) error {
	wanted, err := o.nameCopies(ctx, p, step.Remakes())
	if err == nil {
		err = o.makeCopies(ctx, wanted)
	}
	for i := 0; err == nil && i < len(wanted); i++ {
		o.tell(ctx, step, cluster.Event{Reason: cluster.Restored, Warning: true, Message: "the copy " + wanted[i].name().String() + " was gone, and has been made again"})
	}
	// The inventory may not show them yet.
	step.memory.observations = nil
	return o.recordRefusal(ctx, p, step, err)
}

// deletePods has a StatefulSet make its stuck pods again, from its template.
func (o *Ops) deletePods(ctx context.Context, p *Plan, step *Step) error {
	if err := o.record(ctx, p, step); err != nil {
		return err
	}
	for _, pod := range step.StuckPods {
		if step.memory.deleted[pod.UID] {
			continue
		}
		if err := o.Writer.Delete(ctx, pod); err != nil {
			return err
		}
		step.memory.noteDeleted(pod.UID, step.StuckPods)
		step.Deleted = append(step.Deleted, pod.Key)
		o.tell(ctx, step, cluster.Event{Reason: cluster.PodDeleted, Message: pod.String() + " was not Ready on a revision that keyturn has left, " +
			"and a StatefulSet does not replace such a pod, so it is deleted"})
	}
	return nil
}

// tell leaves an Event on the workload, and on each Rollout that refers to it.
func (o *Ops) tell(ctx context.Context, step *Step, event cluster.Event) {
	for _, event.Object = range append([]cluster.Identity{step.Identity}, step.Rollouts...) {
		o.Events.Record(ctx, event)
	}
}
