package ops

import (
	"context"
	"errors"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/cluster/schedule"
)

// actions has what to do in each state. To record is to bring the baseline up to
// date, which takes no request if it is.
var actions = map[roll.State]func(*Ops, context.Context, *Plan, *Step) error{
	roll.FirstSeen:   (*Ops).record,
	roll.InSync:      (*Ops).record,
	roll.Waiting:     (*Ops).record,
	roll.Rolling:     (*Ops).record,
	roll.Due:         (*Ops).roll,
	roll.Urgent:      (*Ops).roll,
	roll.CopyMissing: (*Ops).remake,
	roll.PodStuck:    (*Ops).deletePods,
}

// Report tells the queue which of the plan's rolls hold a slot, and which want one.
func (o *Ops) Report(p *Plan, queue *schedule.Queue) {
	var rolling, due []schedule.Roll
	for _, step := range p.Steps {
		if !step.SlotSince.IsZero() {
			rolling = append(rolling, schedule.Roll{Key: step.Key, Since: step.SlotSince})
		}
		if step.wantsSlot() {
			due = append(due, schedule.Roll{Key: step.Key, Since: step.Baseline.Pending.Since})
		}
	}
	queue.Report(p.Inventory.Name, rolling, due, o.Clock.Now())
}

func (s *Step) wantsSlot() bool {
	return !s.Skip && s.Err == nil && !s.Again && (s.State == roll.Due || s.Wait != nil && s.Wait.Reason == cluster.Queued)
}

// Apply takes each step's action. A roll that is due is made if the queue, which
// has had the plan's Report, has given it a slot. mayName says which holders of
// slots in other namespaces a message may name. The error is for what is no
// step's own.
func (o *Ops) Apply(ctx context.Context, p *Plan, queue *schedule.Queue, mayName func(cluster.Key) bool) error {
	slots := queue.Slots(o.Clock.Now())
	inParallel(o.Workers, p.Steps, func(step *Step) {
		if step.State == roll.Due && step.Err == nil && !queue.HasSlot(step.Key) {
			if !slots.Known {
				return
			}
			step.Assessment = step.Queued(slots, mayName)
		}
		if step.Skip || step.Err != nil && !step.NewErr {
			return
		}
		if step.Err == nil {
			step.Err = actions[step.State](o, ctx, p, step)
		}
		if isNamespaceGoing(step.Err) {
			step.Err = nil
		}
		if step.NewErr = step.Err != nil; step.NewErr && !IsConflict(step.Err) && step.Rolled == "" {
			step.Err = errors.Join(step.Err, o.guardUnrecorded(ctx, p, step))
		}
		if step.State != "" {
			step.memory.assessed, step.memory.slotSince = step.Memory, step.SlotSince
		}
		step.memory.settle(step.Err, o.Clock.Now())
	})
	o.Report(p, queue)
	return o.dropLapsed(ctx, p)
}

// guardUnrecorded marks a workload that is known to have no baseline for
// something that it follows, and could not be given one.
func (o *Ops) guardUnrecorded(ctx context.Context, p *Plan, step *Step) error {
	stored := step.memory.stored
	if !stored.loaded && !stored.unusable {
		return nil
	}
	return o.markUnrecorded(ctx, p.Inventory, step.Follower, stored.baseline)
}
