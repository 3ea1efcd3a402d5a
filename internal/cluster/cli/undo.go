package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// ParseVersion reads a version of an object: a suffix, or the name of its copy.
func ParseVersion(text string, object marks.Name) (string, error) {
	if suffix := strings.TrimPrefix(text, object.Name+"-"); text == "" || copies.IsSuffix(suffix) {
		return suffix, nil
	}
	return "", fmt.Errorf("--to: %q is not a version of %s; `kubectl keyturn history %[2]s` lists them", text, object)
}

// Undo returns an object's live-pinned readers to a version, or with "" each to
// the one that it had before the current value. They stay there until the object
// changes, or until Retry.
func (s Session) Undo(ctx context.Context, name marks.Name, version string) error {
	// A sync of the other readers would roll them onto the value that is being left.
	isPinned := func(step *ops.Step) bool { return step.Object(name).Pin != "" }
	err := s.amend(ctx, name, isPinned, func(readers []*ops.Step, inv *cluster.Inventory) (map[*ops.Step]baseline.Baseline, error) {
		amended := map[*ops.Step]baseline.Baseline{}
		var errs []error
		newcomers := map[cluster.Key]error{}
		var assessments []roll.Assessment
		for _, step := range readers {
			assessments = append(assessments, step.Assessment)
		}
		bystanders, changedWith := roll.Bystanders(name, assessments), roll.ChangedWith(name, assessments)
		for _, step := range readers {
			if version == "" && slices.Contains(bystanders, step.Key) {
				s.say(step.Key, "stays as it is: it reads none of the keys of %s that changed last", name)
				continue
			}
			if !isPinned(step) {
				s.say(step.Key, "cannot go back: it reads %s itself, so only writing the former value there does that", name)
				continue
			}
			suffix := cmp.Or(version, step.VersionBefore(name))
			switch err := s.Ops.CheckVersion(ctx, step, name, suffix); {
			case err == nil:
				amended[step] = step.Undoing(name, suffix, changedWith)
			case suffix == "":
				newcomers[step.Key] = fmt.Errorf("%s: %w", s.name(step.Key), err)
			default:
				errs = append(errs, fmt.Errorf("%s: %w", s.name(step.Key), err))
			}
		}
		// One that was deployed since the change does not keep the others from going back.
		for _, key := range slices.SortedFunc(maps.Keys(newcomers), cluster.Key.Compare) {
			if len(amended) == 0 {
				errs = append(errs, newcomers[key])
			} else {
				s.say(key, "cannot go back: it has had no earlier version of %s; --to gives it one", name)
			}
		}
		if len(amended)+len(errs) == 0 {
			errs = append(errs, fmt.Errorf("no workload in namespace %s has %s live-pinned, so there is no version to return to; %s", s.Namespace, name, otherWayBack(inv, name)))
		}
		return amended, errors.Join(errs...)
	})
	if err == nil && !s.DryRun {
		fmt.Fprintf(s.Err, "%s itself is not changed. Its live-pinned readers stay as they are until it is, or until `kubectl keyturn retry -n %s %[1]s`. keyturn does not try its value again by itself.\n", name, s.Namespace)
	}
	return err
}

func otherWayBack(inv *cluster.Inventory, name marks.Name) string {
	if inv.Lacks(name) {
		return "that namespace has no such object, so check the name and -n"
	}
	if meta := inv.Objects[name]; meta != nil && meta.Current != "" {
		return "its copies are rendered, so roll back where it is deployed from, with `helm rollback` or a revert in git"
	}
	return "write the former value into it"
}

// Retry ends a halt or an undo of an object, and rolls its readers to its current value.
// With force it does so even if that value was revoked.
func (s Session) Retry(ctx context.Context, name marks.Name, force bool) error {
	var err error
	if force {
		if s, err = s.allow(ctx, name); err != nil {
			return err
		}
	}
	return s.amend(ctx, name, func(*ops.Step) bool { return true }, func(readers []*ops.Step, _ *cluster.Inventory) (map[*ops.Step]baseline.Baseline, error) {
		if len(readers) == 0 && s.Ops.Revoking == nil {
			return nil, fmt.Errorf("no workload in namespace %s follows %s or has it live-pinned, so nothing is halted or undone", s.Namespace, name)
		}
		amended := map[*ops.Step]baseline.Baseline{}
		for _, step := range readers {
			if b := step.Retrying(name); !b.Equal(step.Baseline) {
				amended[step] = b
			}
		}
		return amended, nil
	})
}

// amender returns the baselines to store for some of an object's readers. With an error none is stored.
type amender func(readers []*ops.Step, inv *cluster.Inventory) (map[*ops.Step]baseline.Baseline, error)

// amend changes the baselines of an object's readers, and then syncs those that
// syncs picks. So a controller that runs does the same, and finishes the job if this is interrupted.
func (s Session) amend(ctx context.Context, name marks.Name, syncs func(*ops.Step) bool, amend amender) error {
	reads := func(step *ops.Step) bool { return step.Follows(name) }
	inventories, err := s.inventories(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(append(inventories[0].Errors(), inventories[0].NamespaceErr)...); err != nil {
		return err
	}
	r := s.newRun(ctx, inventories, func(step *ops.Step) bool { return reads(step) && syncs(step) })
	n := r.namespaces[0]
	for attempt := 0; ; attempt++ {
		err = s.rewrite(ctx, n.plan, reads, amend)
		if err != nil && (!ops.IsConflict(err) || attempt == maxSetbacks) {
			return err
		}
		if err != nil {
			n.memory = ops.Memory{}
		}
		// A controller may act on the baselines before the next plan is made.
		for _, step := range n.plan.Steps {
			n.progress[step.Key].newlyEnded(step)
		}
		if r.replan(ctx, n); err == nil {
			return r.finish(ctx)
		}
	}
}

func (s Session) rewrite(ctx context.Context, plan *ops.Plan, reads func(*ops.Step) bool, amend amender) error {
	var readers []*ops.Step
	for _, step := range plan.Steps {
		if reads(step) && step.Err != nil {
			return fmt.Errorf("%s: %w", s.name(step.Key), step.Err)
		} else if reads(step) {
			readers = append(readers, step)
		}
	}
	amended, err := amend(readers, plan.Inventory)
	for _, step := range readers {
		if b, isAmended := amended[step]; isAmended && err == nil {
			err = s.Ops.Rewrite(ctx, step, b)
		}
	}
	return err
}
