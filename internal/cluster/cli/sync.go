package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/cluster/schedule"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

const (
	// The command needs no right to watch. While it waits it reads the workloads
	// that roll, and lists their namespaces only when one has changed, or now and then.
	workloadPoll, namespacePoll = 500 * time.Millisecond, 10 * time.Second
	maxConflicts                = 6
)

// ParseWorkload reads "deployment/web" in the spellings that kubectl takes. The
// Key has no namespace.
func ParseWorkload(text string, registry kinds.Registry) (cluster.Key, error) {
	word, name, _ := strings.Cut(text, "/")
	kind, err := registry.Named(word)
	if err == nil && name == "" {
		err = fmt.Errorf("write %s/NAME", word)
	}
	if err != nil {
		return cluster.Key{}, fmt.Errorf("%q is not a workload; %w", text, err)
	}
	return cluster.Key{Group: kind.Group, Kind: kind.Kind, Name: name}, nil
}

// Sync publishes CAs and then rolls what is due. Given workloads, it does only those.
func (s Session) Sync(ctx context.Context, only []cluster.Key) error {
	inventories, err := s.inventories(ctx)
	if err != nil {
		return err
	}
	run := &syncRun{Session: s, only: only, queue: s.newQueue(inventories), memories: map[string]*ops.Memory{}, progress: map[cluster.Key]*progress{}}
	for _, unlisted := range inventories[0].Unlisted {
		// Without the other kinds it rolls when in doubt.
		if row, _ := refs.Known(unlisted.Kind); !unlisted.Custom && (row.Followed || unlisted.Kind.Kind == string(refs.Secret) && len(only) == 0) {
			run.errs = append(run.errs, unlisted.Err)
		}
	}
	if len(only) == 0 {
		for _, inv := range inventories {
			run.errs = append(run.errs, s.publish(ctx, inv))
		}
	}
	plans := run.plan(ctx, inventories)
	if err := run.checkNames(plans); err != nil {
		return errors.Join(append(run.errs, err)...)
	}
	for {
		unfinished := run.apply(ctx, plans)
		if len(unfinished) == 0 {
			return errors.Join(run.errs...)
		}
		if err := run.pause(ctx, unfinished); err != nil {
			return errors.Join(append(run.errs, err)...)
		}
		inventories = nil
		for _, plan := range unfinished {
			inventories = append(inventories, s.Ops.Inventory(ctx, plan.Inventory.Name))
		}
		plans = run.plan(ctx, inventories)
	}
}

// syncRun is one sync, which takes several passes if rolls wait for one another.
type syncRun struct {
	Session
	only     []cluster.Key
	queue    *schedule.Queue
	memories map[string]*ops.Memory
	progress map[cluster.Key]*progress
	errs     []error
	// again means that the next pass has work that waits for nothing.
	again bool
}

// progress is how far the run has come with one workload.
type progress struct {
	done      bool
	conflicts int
	// waitsFor is the reason that was last shown.
	waitsFor cluster.Reason
}

func (r *syncRun) plan(ctx context.Context, inventories []*cluster.Inventory) (plans []*ops.Plan) {
	for _, inv := range inventories {
		first := r.memories[inv.Name] == nil
		if first {
			r.memories[inv.Name] = &ops.Memory{}
		}
		plan := r.Ops.Plan(ctx, inv, r.memories[inv.Name])
		if first {
			r.warn(slices.DeleteFunc(slices.Clone(plan.Problems), func(p cluster.Problem) bool { return !r.covers(p.Object) })...)
		}
		for _, step := range plan.Steps {
			if r.progress[step.Key] == nil {
				r.progress[step.Key] = &progress{done: !r.covers(step.Identity) && !slices.ContainsFunc(step.Rollouts, r.covers)}
			}
			step.Skip = r.progress[step.Key].done
		}
		r.Ops.Report(plan, r.queue)
		plans = append(plans, plan)
	}
	return plans
}

func (r *syncRun) covers(id cluster.Identity) bool {
	id.Namespace = ""
	return len(r.only) == 0 || slices.Contains(r.only, id.Key)
}

// checkNames fails before anything is written if a named workload follows nothing.
func (r *syncRun) checkNames(plans []*ops.Plan) error {
	following := map[cluster.Key]bool{}
	for _, plan := range plans {
		for _, step := range plan.Steps {
			following[step.Key] = true
			for _, rollout := range step.Rollouts {
				following[rollout.Key] = true
			}
		}
	}
	for _, key := range r.only {
		if key.Namespace = r.Namespace; !following[key] {
			return fmt.Errorf("namespace %s has no %s with the annotation %s, on it or on the namespace", r.Namespace, key, marks.Follow)
		}
	}
	if len(following) == 0 && errors.Join(r.errs...) == nil {
		r.sayNone("workloads with " + marks.Follow)
	}
	return nil
}

// apply returns the plans that need another pass: those with something left to
// do, and if there are any, those that hold the slots.
func (r *syncRun) apply(ctx context.Context, plans []*ops.Plan) (unfinished []*ops.Plan) {
	r.queue.Admit(r.Ops.Clock.Now())
	left := false
	for _, plan := range plans {
		r.errs = append(r.errs, r.Ops.Apply(ctx, plan, r.queue, everyKey))
		needed := false
		for _, step := range plan.Steps {
			if !step.Skip {
				r.progress[step.Key].done = r.show(step)
				left = left || !r.progress[step.Key].done
			}
			needed = needed || !r.progress[step.Key].done || !step.SlotSince.IsZero()
		}
		if needed {
			unfinished = append(unfinished, plan)
		}
	}
	if !left {
		return nil
	}
	return unfinished
}

// show says what became of a step, and returns whether that is final.
func (r *syncRun) show(step *ops.Step) (done bool) {
	p := r.progress[step.Key]
	if ops.IsConflict(step.Err) && step.Rolled == "" && p.conflicts < maxConflicts {
		if step.NewErr {
			p.conflicts++
		}
		return false
	}
	if w := step.Wait; step.Err == nil && w != nil && w.Reason == cluster.Queued && !r.DryRun {
		if p.waitsFor != w.Reason {
			fmt.Fprintf(r.Err, "%s waits: %s\n", r.name(step.Key), w.Message)
		}
		p.waitsFor = w.Reason
		return false
	}
	// What changed while no baseline could be made is rolled from the new one.
	if step.State == roll.FirstSeen && step.Unrecorded != "" && step.Err == nil && !r.DryRun {
		r.say(step.Key, "baseline recorded")
		r.again = true
		return false
	}
	r.warn(step.Problems...)
	switch {
	case step.Rolled != "" && step.IsManual():
		r.say(step.Key, "patched: %s; %s", step.Rolled, roll.ManualAdvice)
	case step.Rolled != "":
		r.say(step.Key, "rolled: %s", step.Rolled)
	case step.Err != nil:
	case step.Wait != nil && step.Wait.Reason == cluster.Queued:
		r.say(step.Key, "would wait: %s, but %s", step.Next.Cause, step.Wait.Message)
	case step.Wait != nil:
		r.say(step.Key, "not rolled: %s, but %s", step.Next.Cause, step.Wait.Message)
		if step.Wait.Reason == cluster.NamespaceUnreadable || step.Wait.Reason == cluster.PatchIgnored {
			r.errs = append(r.errs, fmt.Errorf("%s could not be rolled", r.name(step.Key)))
		}
	case step.State == roll.FirstSeen:
		r.say(step.Key, "baseline recorded")
	default:
		r.say(step.Key, "unchanged")
	}
	// A roll whose record met a conflict was recorded by whoever caused that.
	if step.Err != nil && (step.Rolled == "" || !ops.IsConflict(step.Err)) {
		r.errs = append(r.errs, fmt.Errorf("%s: %w", r.name(step.Key), step.Err))
	}
	return true
}

// pause returns when another pass may find something new.
func (r *syncRun) pause(ctx context.Context, plans []*ops.Plan) error {
	clock := r.Ops.Clock
	if len(r.queue.Admit(clock.Now())) > 0 || r.again {
		r.again = false
		return ctx.Err()
	}
	until := clock.Now().Add(namespacePoll)
	var rolling []*cluster.Workload
	for _, plan := range plans {
		until = cluster.Earliest(until, plan.Recheck())
		for _, step := range plan.Steps {
			for _, id := range append([]cluster.Identity{step.Identity}, step.Rollouts...) {
				if !step.SlotSince.IsZero() {
					rolling = append(rolling, plan.Inventory.Workloads[id.UID])
				}
			}
		}
	}
	for clock.Now().Before(until) && ctx.Err() == nil {
		clock.Sleep(min(workloadPoll, until.Sub(clock.Now())))
		for _, before := range rolling {
			// The next pass reports a failure that lasts.
			if now, _ := r.Ops.Reader.Workload(ctx, before.Key); now == nil || now.ResourceVersion != before.ResourceVersion {
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}
