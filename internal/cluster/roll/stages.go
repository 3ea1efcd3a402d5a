package roll

import (
	"cmp"
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// reader is one workload's part in the rotation of one object.
type reader struct {
	*Assessment
	object ObjectState
	input  follow.Input
	// roll is the one that brought it the current value, if its last roll for the object did.
	roll *baseline.Roll
}

// Stage has each roll that is Due wait for the readers that go before it. It takes
// the assessments of one namespace, and the followers that could not be assessed.
//
// Twelve Deployments read one Secret, which changes. All are Due, and none has
// proved the value, so the one that risks least stays Due and the others wait.
// They still wait while it rolls and soaks. Then they are all Due.
func Stage(assessments []*Assessment, unassessed []*follow.Follower) {
	readers := map[marks.Name][]reader{}
	var objects []marks.Name
	for _, a := range assessments {
		for i, o := range a.Objects {
			if r := (reader{Assessment: a, object: o, input: a.Inputs[i], roll: a.rollTo(o)}); r.isStaged() {
				if readers[o.ID] = append(readers[o.ID], r); r.needs() && !slices.Contains(objects, o.ID) {
					objects = append(objects, o.ID)
				}
			}
		}
	}
	slices.SortFunc(objects, marks.Name.Compare)
	// A stated order first, for all objects, so that none that it holds is chosen to go first.
	for _, name := range objects {
		awaitUnassessed(name, readers[name], unassessed)
		awaitLowerOrders(name, readers[name])
	}
	// By an order that is the same for every object, so no two wait for each other.
	canGo := map[cluster.Key]bool{}
	for _, a := range assessments {
		canGo[a.Key] = a.State == Due || a.Wait != nil && a.Wait.Reason == cluster.Debouncing
	}
	for _, name := range objects {
		awaitFirst(name, readers[name], canGo)
	}
}

func (a *Assessment) rollTo(o ObjectState) *baseline.Roll {
	for _, roll := range slices.Backward(a.Baseline.History) {
		if change := roll.Change(o.ID); change != nil {
			if o.Cause.bringsValue() || o.Behind || roll.Purpose == baseline.Rollback {
				return nil
			}
			// If another roll has followed, that one says how it stands. A write to a key
			// that it does not read leaves it no further than it was.
			last := a.Baseline.Last()
			switch isCurrent := change.Content == o.content; {
			case roll.Outcome != baseline.Completed && (isCurrent || last.Outcome == baseline.UnderWay || last.Outcome == baseline.Failed):
				return last
			case !isCurrent:
				return nil
			}
			return &roll
		}
	}
	return nil
}

func (r reader) needs() bool {
	return r.object.callsForRoll() && r.object.Cause.bringsValue() && r.Next != nil
}

func (r reader) isStaged() bool {
	pinned := r.object.Pin != "" || r.object.step == pinToCurrent || r.input.Pin != follow.NotChosen && r.object.NotPinned != nil && r.object.NotPinned.IsFault
	return r.needs() && (r.Order != nil || pinned && r.Next.roll.Guarded) || r.roll != nil && (r.Order != nil || r.roll.Guarded) || r.object.Behind
}

func (r reader) order() int {
	if r.Order == nil {
		return 0
	}
	return *r.Order
}

// hold has the reader wait, if it is Due and may not pass.
func (r reader) hold(format string, args ...any) {
	hasHadItsTurn := r.retries && (r.Baseline.Rejection.Covers(r.object.ID) || r.Baseline.Rejection.TookAlong(r.object.ID))
	passes := r.passesStages || r.onlyStageOf.Name != "" && r.onlyStageOf != r.object.ID
	if r.needs() && r.State == Due && !passes && !hasHadItsTurn {
		*r.Assessment = r.waiting(Wait{Reason: cluster.AwaitingStage, Message: fmt.Sprintf(format, args...)})
	}
}

// holdForRetry is hold behind a reader that was undone, which takes a person to end.
func (r reader) holdForRetry(first string) {
	wasDue := r.State == Due
	r.hold("%s, and its roll to this value was undone; run `kubectl keyturn retry -n %s %s`", first, r.Namespace, r.object.ID)
	r.IsOverdue = r.IsOverdue || wasDue && r.State != Due
}

// awaitUnassessed allows for a reader that may be proving the value, or have failed on it.
func awaitUnassessed(name marks.Name, readers []reader, unassessed []*follow.Follower) {
	for _, f := range unassessed {
		if slices.ContainsFunc(f.Inputs, func(i follow.Input) bool { return i.ID == name && (i.Pin != follow.NotChosen || f.Order != nil) }) {
			for _, r := range readers {
				r.hold("%s reads %s too, and how it stands cannot be read", f.Key, name)
			}
		}
	}
}

// isThrough reports whether readers of a higher order may go.
func (r reader) isThrough() bool {
	switch {
	case r.needs() || r.object.Behind:
		return false
	case r.roll.Outcome == baseline.Failed:
		return r.OnFailure == follow.Continue
	case r.roll.Outcome == baseline.NothingRestarted:
		return !slices.ContainsFunc(r.Pods, func(pod *cluster.Pod) bool { return !pod.Ready() || !r.roll.Made(pod.Template.Marks) })
	}
	return r.roll.Outcome != baseline.UnderWay
}

func awaitLowerOrders(name marks.Name, readers []reader) {
	var lowest *reader
	for i, r := range readers {
		if !r.isThrough() && (lowest == nil || r.order() < lowest.order()) {
			lowest = &readers[i]
		}
	}
	for _, r := range readers {
		switch {
		case lowest == nil || r.order() <= lowest.order():
		case lowest.object.Behind:
			r.holdForRetry(fmt.Sprintf("%s has a lower %s", lowest.Key, marks.Order))
		default:
			r.hold("%s has a lower %s, and is not yet healthy on this value of %s", lowest.Key, marks.Order, name)
		}
	}
}

// proves reports whether the reader's pods have shown that the keys work.
func (r reader) proves(keys []string) bool {
	return r.roll != nil && r.roll.Outcome == baseline.Completed && !r.roll.Untried && r.soaks(*r.roll) && len(r.Pods) > 0 &&
		!slices.ContainsFunc(r.Pods, func(pod *cluster.Pod) bool { return pod.Failing() || pod.HasUnbound() }) &&
		!slices.ContainsFunc(keys, func(key string) bool { return !r.input.Reads(key) })
}

// isProvedBy passes over a proof from before the reader was rolled to another value.
// A password that comes back may have been switched off since.
func (r reader) isProvedBy(provers []reader) bool {
	for _, roll := range slices.Backward(r.Baseline.History) {
		if change := roll.Change(r.object.ID); change != nil && change.Content != "" {
			if change.Content != r.object.content {
				provers = slices.DeleteFunc(slices.Clone(provers), func(p reader) bool { return p.roll.Started.Before(roll.Started) })
			}
			break
		}
	}
	return len(provers) > 0 && !slices.ContainsFunc(r.object.Keys, func(key string) bool {
		return !slices.ContainsFunc(provers, func(p reader) bool { return p.proves([]string{key}) })
	})
}

// wasUndoneUnproved reports whether the reader was taken off the current value before its roll to that had completed.
func (r reader) wasUndoneUnproved() bool {
	i := r.lastRotation(r.object.ID)
	if !r.object.Behind || i < 0 {
		return false
	}
	roll := r.Baseline.History[i]
	return r.broughtCurrent(roll, r.object.ID) && roll.Outcome != baseline.Completed && !roll.Served
}

// canProve goes by the next roll, which does not count keyturn's own unfinished one as
// ill health. That one may have shown that new pods do not come to read a value.
func (r reader) canProve() bool {
	return r.startsPods() && !r.Next.roll.WasUnhealthy && !slices.ContainsFunc(r.Pods, cannotStart)
}

// awaitFirst lets one of those that state no order go alone, until the keys that
// each needs are proved.
func awaitFirst(name marks.Name, readers []reader, canGo map[cluster.Key]bool) {
	var provers, unproved []reader
	var moving, undone *reader
	for i, r := range readers {
		switch {
		case r.Order == nil && r.wasUndoneUnproved():
			undone = &readers[i]
		case r.Order == nil && r.State == Urgent && r.needs() && !r.Next.roll.WasUnhealthy:
			// It goes now in any case, and will show whether the value works.
			r.roll = &r.Next.roll
			moving = &r
		case r.Order != nil || r.roll == nil:
		case r.proves(nil):
			provers = append(provers, r)
		case r.roll.Outcome == baseline.UnderWay && (moving == nil || moving.roll.WasUnhealthy):
			moving = &readers[i]
		}
	}
	for _, r := range readers {
		if r.Order == nil && r.needs() && canGo[r.Key] && !r.isProvedBy(provers) {
			unproved = append(unproved, r)
		}
	}
	if len(unproved) == 0 {
		return
	}
	// Whoever undid it may have seen it fail before keyturn could.
	if undone != nil && moving == nil {
		for _, r := range unproved {
			r.holdForRetry(fmt.Sprintf("%s tried %s first", undone.Key, name))
		}
		return
	}
	first := slices.MinFunc(unproved, byRisk)
	// One that was unhealthy already may take until its timeout to prove nothing.
	if moving != nil && (!moving.roll.WasUnhealthy || !first.canProve()) {
		first = *moving
	}
	for _, r := range unproved {
		if r.Key != first.Key {
			r.hold("%s tries this value of %s first", first.Key, name)
		}
	}
}

// byRisk puts first the reader that can prove a value, and loses least if it is bad.
func byRisk(a, b reader) int {
	rank := func(later bool) int {
		if later {
			return 1
		}
		return 0
	}
	return cmp.Or(rank(!a.canProve())-rank(!b.canProve()), a.risk()-b.risk(), rank(a.Status.Replicas < 2)-rank(b.Status.Replicas < 2), a.Compare(b.Key))
}

func (r reader) risk() int {
	switch {
	case r.Status.Strategy == kinds.Surge && !r.isRollout():
		return 0
	case r.Status.Strategy == kinds.Surge: // Its steps can take hours.
		return 1
	case r.GroupKind() == refs.Deployment:
		return 2
	case r.Kind != refs.StatefulSet.Kind:
		return 3
	}
	return 4
}
