package cli

import (
	"context"
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/act/rotate"
	"keyturn.dev/keyturn/internal/cluster/explain/inspect"
	"keyturn.dev/keyturn/internal/cluster/explain/leak"
	"keyturn.dev/keyturn/internal/cluster/explain/retire"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// subject is the object that wait is for, in one namespace.
type subject struct {
	retire.Subject
	inv *cluster.Inventory
	// learnt names the state of the object and its copies when their versions were last read.
	learnt string
}

// look finds all that stands in the way, but for what takes a search.
func (w *waiter) look(ctx context.Context) *outlook {
	o := newOutlook(w.Rotator.Reader.Inventories(ctx, w.Namespace))
	w.addErrors(o, o.inventories[0].Errors()...)
	for _, inv := range o.inventories {
		// Read after the pods, it is no older than any of them.
		if inv.Name == w.Home || inv.Objects[w.Object] != nil {
			w.read(ctx, o, inv)
		}
	}
	if !w.chooseHome(o) {
		if len(o.found) == 0 {
			w.addErrors(o, fmt.Errorf("%s is gone, so there is no current value to compare with", w.Object))
		}
		return o
	}
	for _, s := range o.subjects {
		w.lookAtReaders(ctx, o, s)
	}
	w.recall(o)
	for _, inv := range o.inventories {
		w.lookAtWaysBack(ctx, o, inv)
	}
	return o
}

func (w *waiter) read(ctx context.Context, o *outlook, inv *cluster.Inventory) {
	original, err := inspect.Original(ctx, w.Rotator.Reader, inv.Name, w.Object)
	if err != nil {
		w.addErrors(o, err)
		return
	}
	s := w.subjects[inv.Name]
	if s == nil {
		s = &subject{Subject: retire.Subject{Claim: w.Claim}}
		w.subjects[inv.Name] = s
	}
	s.See(original)
	s.inv, s.Followers = inv, w.planOf(ctx, o, inv).Workloads()
	if state := fmt.Sprint(original.ResourceVersion, leak.CopiesOf(inv, w.Object)); state != s.learnt {
		history, _, err := inspect.Versions(ctx, w.Rotator.Reader, original)
		if s.Learn(history.Versions); err == nil {
			s.learnt = state
		}
		w.addErrors(o, err)
	}
	s.Revoked, err = w.Rotator.Revoked(ctx, inv.Name)
	w.addErrors(o, err)
	o.subjects = append(o.subjects, s)
}

func (w *waiter) planOf(ctx context.Context, o *outlook, inv *cluster.Inventory) *rotate.Plan {
	if w.memories[inv.Name] == nil {
		w.memories[inv.Name] = &rotate.Memory{}
	}
	if o.plans[inv.Name] == nil {
		o.plans[inv.Name] = w.Rotator.Plan(ctx, inv, w.memories[inv.Name])
	}
	return o.plans[inv.Name]
}

// chooseHome leaves as subjects those that have the same values as the home. An object of
// that name with other values is another team's, or a replica that the write has yet to reach.
func (w *waiter) chooseHome(o *outlook) bool {
	now := w.Rotator.Clock.Now()
	i := slices.IndexFunc(o.subjects, func(s *subject) bool { return s.inv.Name == w.Home || w.Home == "" && s.Unchanged(now) == nil })
	if i < 0 && (w.Home != "" || len(o.subjects) == 0) {
		o.subjects = nil
		return false
	}
	o.home = o.subjects[max(i, 0)]
	if unchanged := o.home.Unchanged(now); unchanged != nil {
		w.add(o, Unchanged, *unchanged)
	}
	o.subjects = slices.DeleteFunc(o.subjects, func(s *subject) bool {
		keys := o.home.Differing(s.Original)
		if len(keys) > 0 && w.Home == "" {
			w.add(o, Unchanged, retire.Obstacle{
				Object: s.Original.Key, Why: fmt.Sprintf("its %s is not as in namespace %s", cluster.Abridge(keys), o.home.inv.Name),
				Advice: "write the new value here too; if the two are unrelated, name the right namespace with -n",
			})
		}
		return len(keys) > 0
	})
	return true
}

func (w *waiter) lookAtReaders(ctx context.Context, o *outlook, s *subject) {
	readers, unknown := inspect.Readers(ctx, w.Rotator, s.inv, s.Original, w.Keys, w.memories[s.inv.Name])
	w.addErrors(o, unknown...)
	for _, r := range readers {
		if o.halt == nil {
			o.halt = r.Stop
		}
		if !r.HoldsNone {
			w.add(o, Remains, retire.Obstacle{Object: r.Object, Why: r.Why, Advice: r.Advice})
		}
	}
	if pins := w.planOf(ctx, o, s.inv).Pins; pins != nil {
		o.checks = append(o.checks, pins.TestProblems(w.Object)...)
	}
	for _, doubt := range s.Cached(s.inv) {
		if h := w.add(o, Unknown, doubt); h != nil {
			h.lasts = true
		}
	}
	w.prove(ctx, o, s.inv, s.Readers(s.inv))
	for _, obstacle := range s.Podless(s.inv) {
		w.add(o, Unproved, obstacle)
	}
	o.isProved = o.isProved || s.HasServedAJob(s.inv)
}

// prove passes over the pods that are listed already, and so are not on the current value.
func (w *waiter) prove(ctx context.Context, o *outlook, inv *cluster.Inventory, pods []*cluster.Pod) {
	plan := w.planOf(ctx, o, inv)
	trial := retire.Trial{Inventory: inv, Followers: plan.Workloads(), Policy: plan.Policy, Now: w.Rotator.Clock.Now()}
	unproved, isProved := trial.Prove(slices.DeleteFunc(pods, func(pod *cluster.Pod) bool { return o.listed[pod.Key] }))
	for _, obstacle := range unproved {
		w.add(o, Unproved, obstacle)
	}
	o.isProved = o.isProved || isProved
}

// lookAtWaysBack finds the copies with an earlier value that keyturn may yet give to pods.
func (w *waiter) lookAtWaysBack(ctx context.Context, o *outlook, inv *cluster.Inventory) {
	s := o.subjectIn(inv.Name)
	if s == nil && w.ReadersOnly || !retire.HasWaysBack(inv, w.Rotator.Clock.Now()) {
		return
	}
	plan, find := w.planOf(ctx, o, inv), retire.AnyOf(o.earlier())
	for _, step := range plan.Steps {
		if !step.IsAssessed && len(step.Template.Pins) > 0 {
			w.addErrors(o, fmt.Errorf("%s: %w", w.name(step.Key), step.Err))
		}
	}
	read := map[marks.Name]*cluster.Object{}
	for _, way := range retire.WaysBack(inv, plan.Workloads(), w.Rotator.Clock.Now()) {
		if way.IsLeft && w.ReadersOnly {
			continue
		}
		held, isRead := read[way.Copy]
		if !isRead {
			var err error
			held, err = w.Rotator.Reader.Object(ctx, cluster.KeyOf(inv.Name, way.Copy))
			read[way.Copy] = held
			w.addErrors(o, err)
		}
		if held == nil {
			continue
		}
		isOfSubject := s != nil && held.Sibling(held.Source) == w.Object
		for key, value := range held.Data {
			if way.Reading.Reads(key) && (isOfSubject && slices.Contains(s.Differing(held), key) || !w.ReadersOnly && find.Holds(value)) {
				if way.Why += ", which has an earlier value"; way.IsLeft {
					o.left[inv] = append(o.left[inv], way)
				} else {
					w.add(o, Remains, way.Obstacle)
				}
				break
			}
		}
	}
}

// closeWaysBack has keyturn forget the copies with an earlier value that readers have left, since that is about to stop working.
func (w *waiter) closeWaysBack(ctx context.Context, o *outlook) {
	for _, inv := range o.inventories {
		var names []marks.Name
		for _, way := range o.left[inv] {
			names = append(names, way.Copy)
		}
		if names == nil {
			continue
		}
		if err := w.Rotator.Forget(ctx, inv, names); err != nil {
			for _, way := range o.left[inv] {
				way.Why += fmt.Sprintf(", and keyturn could not be told not to: %v", err)
				w.add(o, Remains, way.Obstacle)
			}
		}
	}
}
