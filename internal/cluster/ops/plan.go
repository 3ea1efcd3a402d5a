package ops

import (
	"context"
	"errors"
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
	// key is the namespace's, read once for all steps.
	key struct {
		sync.Once
		value []byte
		err   error
	}
}

func (p *Plan) pinKey(read func() ([]byte, error)) ([]byte, error) {
	p.key.Do(func() { p.key.value, p.key.err = read() })
	return p.key.value, p.key.err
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
	// Deleted are the stuck pods that Apply deleted.
	Deleted []cluster.Key
	// Recorded is a roll whose end Apply has put on record.
	Recorded *baseline.Roll
	// Again means that Apply did something other than roll, and another sync has more to do at once.
	Again bool
	// Restarted means that this step is the one to show that a roll restarts pods.
	Restarted bool
	// Err is why the step failed. NewErr is false if that is an earlier step's,
	// and the time to try again has not come.
	Err    error
	NewErr bool

	// follower is as it was read, which the Assessment's need not be.
	follower *follow.Follower
	memory   *followerMemory
}

// Plan reads what has changed since memory's last Plan, and assesses each follower.
func (o *Ops) Plan(ctx context.Context, inv *cluster.Inventory, memory *Memory) *Plan {
	selection := follow.Select(inv, o.Reloader)
	p := &Plan{Inventory: inv, Problems: selection.Problems, memory: memory, lapsed: lapsed(inv, selection.Followers)}
	memory.keepOnly(selection.Followers)
	now := o.Clock.Now()
	for _, f := range selection.Followers {
		step := &Step{Assessment: roll.Assessment{Follower: f}, follower: f, memory: memory.followers[f.UID]}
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
	changed, err := o.loadRevoked(ctx, inv, &memory.revocations)
	for _, step := range p.Steps {
		if changed {
			step.memory.observations = nil
		}
	}
	// Without that list no roll can be known to be safe.
	inParallel(o.Workers, unread, func(step *Step) {
		step.failRead(errors.Join(err, o.loadBaseline(ctx, inv, step.Follower, step.memory)))
	})
	o.observe(ctx, inv, unread, &memory.revocations)
	p.Problems = append(p.Problems, o.revokedProblems(ctx, inv, &memory.revocations)...)
	o.assessAll(ctx, p)
	return p
}

// assessAll assesses each follower, and then lets them bear on one another.
func (o *Ops) assessAll(ctx context.Context, p *Plan) {
	var steps []*Step
	var assessments []*roll.Assessment
	var unassessed []*follow.Follower
	for _, step := range p.Steps {
		if !step.memory.unreadable {
			steps, assessments = append(steps, step), append(assessments, &step.Assessment)
		} else if !step.memory.stored.unusable {
			unassessed = append(unassessed, step.Follower)
		}
	}
	shared := roll.Facts{Inventory: p.Inventory, LastPodUnbound: roll.LastPodUnbound(p.Inventory), Now: o.Clock.Now()}
	inParallel(o.Workers, steps, func(step *Step) { o.assess(ctx, p, step, shared) })
	if shared.Halts = roll.Halts(assessments); len(shared.Halts) > 0 {
		inParallel(o.Workers, steps, func(step *Step) { o.assess(ctx, p, step, shared) })
	}
	for _, step := range steps {
		step.memory.assessed, step.memory.slotSince = step.Memory, step.SlotSince
		if step.Next == nil {
			step.memory.pasts = nil
		}
	}
	o.waitForLeaves(ctx, p)
	roll.Stage(assessments, unassessed)
	roll.ExplainHalts(p.Inventory, assessments)
}

func (s *Step) failRead(err error) {
	if err != nil {
		s.Err, s.NewErr, s.memory.unreadable = err, true, true
	}
}

// observe reads each object once for all who need it, and keeps only digests.
func (o *Ops) observe(ctx context.Context, inv *cluster.Inventory, steps []*Step, revocations *revocations) {
	type reader struct {
		step  *Step
		input follow.Input
	}
	readers, served := map[marks.Name][]reader{}, map[marks.Name][]reader{}
	revokedNames := revocations.list.Names()
	for _, step := range steps {
		if step.memory.unreadable {
			continue
		}
		known := step.memory.observations
		step.memory.observations = make(map[marks.Name]observed, len(step.Inputs))
		for _, need := range roll.Needs(inv, step.Follower, step.memory.stored.baseline, revokedNames) {
			if seen, found := known[need.Object]; found && isCurrent(inv, need.Object, seen.ResourceVersion) && reflect.DeepEqual(seen.input, need.Input) {
				step.memory.observations[need.Object] = seen
				served[need.Object] = append(served[need.Object], reader{step, need.Input})
			} else {
				readers[need.Object] = append(readers[need.Object], reader{step, need.Input})
			}
		}
	}
	var mu sync.Mutex
	inParallel(o.Workers, slices.SortedFunc(maps.Keys(readers), marks.Name.Compare), func(name marks.Name) {
		object, err := o.Reader.Object(ctx, cluster.KeyOf(inv.Name, name))
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			// The inventory may lag. One reader's health on an older value must not pass for proof of this one.
			readers[name] = append(readers[name], served[name]...)
		}
		for _, r := range readers[name] {
			if r.step.failRead(err); err == nil {
				seen := roll.Observe(r.step.memory.stored.salt, r.input, object)
				seen.Revoked = revocations.isRevoked(roll.Need{Object: name, Input: r.input}, object)
				seen.IsToBeDeleted = r.input.ID == o.Roll.Revoking && slices.Contains(revocations.list.Of(r.input.ID).Copies, name.Name)
				seen.HasRevokedInside = seen.IsToBeDeleted && revocations.isInside(r.input, object)
				r.step.memory.observations[name] = observed{seen, r.input}
			}
		}
	})
}

// assess takes the facts that the whole namespace shares.
func (o *Ops) assess(ctx context.Context, p *Plan, step *Step, facts roll.Facts) {
	memory := step.memory
	facts.Follower, facts.Stored, facts.Salt, facts.Memory = step.follower, memory.stored.baseline, memory.stored.salt, memory.assessed
	facts.Observations, facts.Answers.Pods = make(map[marks.Name]roll.Observation, len(memory.observations)), memory.pasts
	for name, seen := range memory.observations {
		facts.Observations[name] = seen.Observation
	}
	// An answer can lead to the next question, but no question is asked twice.
	for step.Assessment = roll.Assess(facts, o.Roll); step.Questions.Any(); step.Assessment = roll.Assess(facts, o.Roll) {
		o.answer(ctx, p, step, &facts)
	}
	memory.pasts = facts.Answers.Pods
	if damage := memory.stored.damage; damage != nil {
		step.Problems = append(step.Problems, cluster.Problem{Object: step.Identity, Reason: cluster.BadBaseline, Message: fmt.Sprintf(
			"the baseline %s starts afresh, since %v; restart the workload if it has missed a change", baseline.Name(step.Key).Name, damage)})
	}
}

// Recheck returns when time alone can give a step something to do, or zero.
func (p *Plan) Recheck() (at time.Time) {
	for _, step := range p.Steps {
		switch {
		case step.Err == nil:
			at = cluster.Earliest(at, step.Recheck)
		case !step.Skip:
			at = cluster.Earliest(at, step.memory.retryAt)
		}
	}
	return at
}

// Again reports whether another sync has more to do at once.
func (p *Plan) Again() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool { return s.Again && s.Err == nil })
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
