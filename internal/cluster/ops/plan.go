package ops

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Plan is the state of each follower in one namespace. Making it writes
// nothing; Apply then takes each state's action, and fills in what came of it.
type Plan struct {
	Inventory *cluster.Inventory
	Steps     []*Step
	// Problems are the annotations that cannot be obeyed.
	Problems []cluster.Problem

	memory *Memory
	lapsed []cluster.Meta
}

// Step is one follower's part of a Plan.
type Step struct {
	// Assessment has only the Follower if the facts could not be read.
	roll.Assessment
	// Skip has Apply leave the follower alone. Its slot still counts.
	Skip bool
	// Rolled is the cause of the roll that Apply made, or "". It can be set beside
	// Err, if only the record of the roll failed, which the next sync mends.
	Rolled string
	// Restarted means that this step is the one to show that a roll restarts pods.
	Restarted bool
	// Err is why the step failed. NewErr is false if that is an earlier step's,
	// and the time to try again has not come.
	Err    error
	NewErr bool

	memory *followerMemory
}

// Plan reads what has changed since memory's last Plan, and assesses each follower.
func (o *Ops) Plan(ctx context.Context, inv *cluster.Inventory, memory *Memory) *Plan {
	selection := follow.Select(inv)
	p := &Plan{Inventory: inv, Problems: selection.Problems, memory: memory, lapsed: lapsed(inv, selection.Followers)}
	memory.keepOnly(selection.Followers)
	now := o.Clock.Now()
	for _, f := range selection.Followers {
		step := &Step{Assessment: roll.Assessment{Follower: f}, memory: memory.followers[f.UID]}
		if step.SlotSince = step.memory.slotSince; now.Before(step.memory.retryAt) {
			step.Err = step.memory.failure
		}
		p.Steps = append(p.Steps, step)
	}
	// One that waits to be tried again is still assessed, since others may hang on its state.
	unread := slices.DeleteFunc(slices.Clone(p.Steps), func(s *Step) bool { return s.Err != nil && s.memory.unreadable })
	for _, step := range unread {
		step.memory.unreadable = false
	}
	inParallel(o.Workers, unread, func(step *Step) { step.failRead(o.loadBaseline(ctx, inv, step.Follower, step.memory)) })
	o.observe(ctx, inv, unread)
	inParallel(o.Workers, unread, func(step *Step) {
		if !step.memory.unreadable {
			o.assess(ctx, inv, step)
		}
	})
	o.waitForLeaves(ctx, p)
	return p
}

func (s *Step) failRead(err error) {
	if err != nil {
		s.Err, s.NewErr, s.memory.unreadable = err, true, true
	}
}

// observe reads each object once for all who need it, and keeps only digests.
func (o *Ops) observe(ctx context.Context, inv *cluster.Inventory, steps []*Step) {
	type reader struct {
		step  *Step
		input follow.Input
	}
	readers := map[marks.Name][]reader{}
	for _, step := range steps {
		if step.memory.unreadable {
			continue
		}
		known := step.memory.observations
		step.memory.observations = make(map[marks.Name]observed, len(step.Inputs))
		for _, input := range step.Inputs {
			if seen, found := known[input.ID]; found && isCurrent(inv, input.ID, seen.ResourceVersion) && reflect.DeepEqual(seen.input, input) {
				step.memory.observations[input.ID] = seen
			} else {
				readers[input.ID] = append(readers[input.ID], reader{step, input})
			}
		}
	}
	var mu sync.Mutex
	inParallel(o.Workers, slices.SortedFunc(maps.Keys(readers), marks.Name.Compare), func(name marks.Name) {
		object, err := o.Reader.Object(ctx, cluster.KeyOf(inv.Name, name))
		mu.Lock()
		defer mu.Unlock()
		for _, r := range readers[name] {
			if r.step.failRead(err); err == nil {
				r.step.memory.observations[name] = observed{roll.Observe(r.step.memory.stored.salt, r.input, object), r.input}
			}
		}
	})
}

func (o *Ops) assess(ctx context.Context, inv *cluster.Inventory, step *Step) {
	memory := step.memory
	facts := roll.Facts{
		Follower: step.Follower, Inventory: inv, Stored: memory.stored.baseline, Salt: memory.stored.salt,
		Observations: make(map[marks.Name]roll.Observation, len(memory.observations)), Answers: memory.answers, Memory: memory.assessed, Now: o.Clock.Now(),
	}
	for name, seen := range memory.observations {
		facts.Observations[name] = seen.Observation
	}
	// An answer can lead to the next question, but no question is asked twice.
	for step.Assessment = roll.Assess(facts, o.Roll); len(step.Questions) > 0; step.Assessment = roll.Assess(facts, o.Roll) {
		if facts.Answers == nil {
			facts.Answers = map[roll.Question]cluster.PodPast{}
		}
		for _, q := range step.Questions {
			facts.Answers[q] = o.Reader.PodPast(ctx, cluster.Identity{Key: q.Pod, UID: q.UID}, q.ResourceVersion)
		}
	}
	if memory.answers = facts.Answers; step.Next == nil && step.State == roll.InSync && memory.stored.baseline.Equal(step.Baseline) {
		memory.answers = nil
	}
	memory.assessed, memory.slotSince = step.Memory, step.SlotSince
	if damage := memory.stored.damage; damage != nil {
		step.Problems = append(step.Problems, cluster.Problem{Object: step.Identity, Reason: cluster.BadBaseline, Message: fmt.Sprintf(
			"the baseline %s starts afresh, since %v; restart the workload if it has missed a change", baseline.Name(step.Key).Name, damage)})
	}
}

// Recheck returns when time alone can give a step something to do, or zero.
func (p *Plan) Recheck() (at time.Time) {
	for _, step := range p.Steps {
		if at = cluster.Earliest(at, step.Assessment.Recheck); step.Err != nil {
			at = cluster.Earliest(at, step.memory.retryAt)
		}
	}
	return at
}

// Troubles returns what a person should hear of.
func (s *Step) Troubles() []cluster.Problem {
	if s.Wait == nil || !s.Wait.IsFault() {
		return s.Problems
	}
	return append(slices.Clone(s.Problems), cluster.Problem{Object: s.Identity, Reason: s.Wait.Reason, Message: s.Wait.Message})
}

// Troubles returns those of all steps, after the plan's own Problems.
func (p *Plan) Troubles() []cluster.Problem {
	all := slices.Clone(p.Problems)
	for _, step := range p.Steps {
		all = append(all, step.Troubles()...)
	}
	return all
}

// Assessments returns those that could be made.
func (p *Plan) Assessments() (all []roll.Assessment) {
	for _, step := range p.Steps {
		if step.State != "" {
			all = append(all, step.Assessment)
		}
	}
	return all
}

// inParallel goes in order if there is one worker.
func inParallel[T any](workers int, items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(max(workers, 1))
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	_ = group.Wait() // Nothing returns an error.
}
