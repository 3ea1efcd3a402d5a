package roll

import (
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// refusalLasts is how long a copy that was refused is not asked for again.
const refusalLasts = time.Minute

// pinStep is what the next roll does to an object's pin.
type pinStep int

const (
	// leavePin keeps the pin, or the lack of one.
	leavePin pinStep = iota
	pinToCurrent
	dropPin
)

// Need is an object to observe, and how the workload would read it.
type Need struct {
	Object marks.Name
	Input  follow.Input
}

// Needs returns what Assess must have observed: each input, and each copy of one
// that the workload is pinned to or may return to. revoked are the objects of which
// a value has been.
func Needs(inv *cluster.Inventory, f *follow.Follower, stored *baseline.Baseline, revoked []marks.Name) (needs []Need) {
	for _, input := range f.Mounted {
		// New pods get these though it does not follow them, and the inventory cannot say what is there.
		unsure := input.Required && !inv.Lists(refs.GroupKind{Kind: string(input.ID.Kind)}) || slices.Contains(revoked, input.ID)
		if unsure && !slices.ContainsFunc(f.Inputs, func(i follow.Input) bool { return i.ID == input.ID }) {
			needs = append(needs, Need{input.ID, input})
		}
	}
	for _, input := range f.Standby {
		needs = append(needs, Need{input.ID, input})
	}
	sets := []copies.Pins{f.Template.Pins}
	if stored != nil {
		sets = append(sets, stored.AllPins()...)
	}
	for _, input := range f.Inputs {
		first := len(needs)
		needs = append(needs, Need{input.ID, input})
		for _, pins := range sets {
			if name, pinned := pins.Copy(input.ID); pinned && !slices.ContainsFunc(needs[first:], func(n Need) bool { return n.Object == name }) {
				needs = append(needs, Need{name, input})
			}
		}
	}
	return needs
}

func (a *assessor) observedCopy(pins copies.Pins, original marks.Name) Observation {
	name, _ := pins.Copy(original)
	return a.facts.Observations[name]
}

// comparePinned is compareOne for an object that has a pin. It goes by the copy,
// since that is what pods hold whenever they started.
func (a *assessor) comparePinned(input follow.Input, before baseline.Entry, seen Observation) (ObjectState, baseline.Entry) {
	suffix, held := a.Template.Pins[input.ID], a.observedCopy(a.Template.Pins, input.ID)
	state := ObjectState{ID: input.ID, Exists: !seen.Absent, Changed: seen.Changed, Pin: suffix, rolled: seen.Entry}
	entry := held.Entry
	entry.Pin, entry.Content, entry.FormerExpires = suffix, held.content, before.FormerExpires
	if before.Pin == suffix {
		entry.Changed = before.Changed
	}
	_, behind := a.Baseline.Behind[input.ID.String()]
	switch {
	case held.Revoked:
		if state.Cause, state.Keys = CopyRevoked, baseline.ChangedKeys(held.Entry, seen.Entry); held.Absent {
			entry = before
		}
		write, _ := seen.writeOf(state.Keys)
		state.Writer = write.Manager
	case held.Absent:
		entry = before
		if state.remake = !seen.Absent && before.Pin == suffix && before.Content == seen.content && !a.isRefused(input.ID); !state.remake {
			state.Cause = CopyGone
		}
	case held.lacks != "":
		state.Cause = KeyMissing
	case seen.Absent:
	default:
		keys := baseline.ChangedKeys(held.Entry, seen.Entry)
		if state.Behind = behind && len(keys) > 0; !behind && len(keys) > 0 {
			write, _ := seen.writeOf(keys)
			state.Cause, state.Keys, state.Writer = Changed, keys, write.Manager
		}
		if state.onlyFreesCopy = held.IsToBeDeleted && len(keys) == 0 && a.mayFreeCopy(); state.onlyFreesCopy {
			state.Cause = CopyRevoked
		}
	}
	if state.Cause == NoCause && !state.Behind {
		state.Changed = entry.Changed
	}
	a.compareUnbound(&state, &entry, before, seen)
	a.chooseNewPin(input, &state, seen)
	if state.step == leavePin {
		state.rolled = entry
		state.rolled.Other = nil
	}
	return state, entry
}

// mayFreeCopy is false while a roll that has no way back would take away that of an
// unproved value, or restart the pods on a halted one that has no pin.
func (a *assessor) mayFreeCopy() bool {
	return (a.Baseline.Former == nil || len(a.Pods) == 0) && !slices.ContainsFunc(a.Mounted, func(input follow.Input) bool {
		_, halted := a.facts.Halts[input.ID]
		return halted && a.Template.Pins[input.ID] == ""
	})
}

// compareUnbound sees to the pods that read the original despite their pin, as
// to those of any follower. Once admission works they are replaced.
func (a *assessor) compareUnbound(state *ObjectState, entry *baseline.Entry, before baseline.Entry, seen Observation) {
	unbound := slices.DeleteFunc(slices.Clone(a.Pods), func(pod *cluster.Pod) bool {
		return !pod.IsUnbound(state.ID) || !pod.Template.Equal(a.Template.Marks)
	})
	for _, pod := range unbound {
		state.UnboundPods = append(state.UnboundPods, pod.Name)
	}
	switch {
	case len(unbound) == 0:
	case state.Cause == Changed:
		write, _ := seen.writeOf(state.Keys)
		entry.Other = a.openSpan(before.Other, write.Time)
	case state.Cause != NoCause:
	case before.Other != nil && slices.ContainsFunc(unbound, func(pod *cluster.Pod) bool { return !pod.LastStarted.Before(before.Other.From) }):
		state.Cause, entry.Other = Reverted, before.Other
	case !a.IsManual():
		state.Cause = Unbound
	}
}

// chooseNewPin says what the next roll does to the pin of an object that has one.
func (a *assessor) chooseNewPin(input follow.Input, state *ObjectState, seen Observation) {
	moves := state.Cause == Changed || state.Cause.stopsPods()
	// Pods that the ServiceAccount refuses are never created, which shows only in the workload's health.
	if input.ID.Kind == refs.Secret && (moves || a.Status.Health != kinds.Healthy) && a.mountable().isNo() {
		state.NotPinned, state.step = a.notMountable(), dropPin
		state.Cause = Unmountable
		return
	}
	chosen := input.Pin == follow.ByName || input.Pin == follow.ByWildcard && !seen.optsOut || a.isPartlyHidden()
	switch {
	case !chosen:
		if state.step, state.Behind = dropPin, false; !moves {
			state.Cause = Unchosen
		}
	case !moves:
	case seen.Absent || seen.unpinnable != "" || input.Pin == follow.ByWildcard && seen.skipped != "" || a.isRefused(input.ID):
		state.step = dropPin
	default:
		state.step = pinToCurrent
	}
}

// chooseFirstPin says whether the next roll pins an object that has no pin, and if not, why.
func (a *assessor) chooseFirstPin(input follow.Input, state *ObjectState, seen Observation) {
	switch {
	case input.Pin == follow.NotChosen:
	case seen.Absent:
		state.NotPinned = &NotPinned{Why: "it does not exist"}
	case seen.unpinnable != "":
		state.NotPinned = &NotPinned{Why: seen.unpinnable, IsFault: input.Pin == follow.ByName}
	case input.Pin == follow.ByWildcard && seen.skipped != "":
		state.NotPinned = &NotPinned{Why: seen.skipped}
	case a.isRefused(input.ID):
	case input.ID.Kind == refs.Secret && !a.mountable().isYes():
		state.NotPinned = a.notMountable()
	default:
		if state.step = pinToCurrent; state.Cause == NoCause {
			state.Cause = Chosen
		}
	}
}

// NotPinned is why an object that keyturn.dev/live-pin covers is only followed.
type NotPinned struct {
	Why string
	// IsFault is false for what a wildcard is meant to pass over.
	IsFault bool
}

func (a *assessor) notMountable() *NotPinned {
	account := "the ServiceAccount " + a.Template.ServiceAccount
	if err := a.facts.Answers.Mountable.Err; err != nil {
		return &NotPinned{Why: account + " may enforce mountable Secrets, and cannot be read: " + err.Error(), IsFault: true}
	}
	return &NotPinned{Why: account + " has kubernetes.io/enforce-mountable-secrets, so a pod that named a copy would be refused", IsFault: true}
}

func (a *assessor) isRefused(name marks.Name) bool {
	until := a.Memory.refusedAt.Add(refusalLasts)
	if a.Baseline.Refusals[name.String()].Content != a.facts.Observations[name].content || a.facts.Observations[name].Absent || !a.facts.Now.Before(until) {
		return false
	}
	a.recheckAt(until)
	return true
}

// reviewRefusals forgets those that no longer keep an object from its pin, and shows the others.
func (a *assessor) reviewRefusals() {
	var kept map[string]baseline.Refusal
	for i, o := range a.Objects {
		refusal, refused := a.Baseline.Refusals[o.ID.String()]
		if !refused || refusal.Content != a.facts.Observations[o.ID].content || a.Inputs[i].Pin == follow.NotChosen || o.Pin != "" && o.step == leavePin {
			continue
		}
		kept = with(kept, o.ID.String(), refusal)
		a.Objects[i].NotPinned = &NotPinned{Why: "its copy cannot be made: " + refusal.Message, IsFault: true}
	}
	a.Baseline.Refusals = kept
}

// Refused returns the assessment after the copy of an object could not be made.
// The next one has the workload follow that object without a pin.
func (a Assessment) Refused(name marks.Name, message string, now time.Time) Assessment {
	for _, o := range a.Objects {
		if o.ID == name {
			a.Baseline.Refusals = with(a.Baseline.Refusals, name.String(), baseline.Refusal{Content: o.content, Message: message})
		}
	}
	a.Baseline.Intent, a.Memory.refusedAt = nil, now
	return a
}

// Remakes returns the objects whose copy is gone, and would be the same if it were made again.
func (a Assessment) Remakes() (moves []Move) {
	for _, o := range a.Objects {
		if o.remake {
			moves = append(moves, Move{ID: o.ID, ResourceVersion: o.version, Suffix: o.Pin})
		}
	}
	return moves
}

// with returns a map and one more entry. The records that a baseline's maps are in may be shared.
func with[V any](m map[string]V, key string, value V) map[string]V {
	m = maps.Clone(m)
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
