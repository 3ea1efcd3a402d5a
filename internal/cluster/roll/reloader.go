package roll

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/schedule"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
	"keyturn.dev/keyturn/internal/shared/reloader"
)

// heedIgnore goes by the annotation that was read with an object's values. The
// inventory may lag behind those, or lack the whole kind.
func (a *assessor) heedIgnore() {
	isIgnored := func(input follow.Input) bool {
		return a.facts.Observations[input.ID].ignored && slices.Contains(a.Ignorable, input.ID)
	}
	if !slices.ContainsFunc(a.Inputs, isIgnored) {
		return
	}
	f := *a.Follower
	f.Inputs, f.Standby = nil, slices.Clone(f.Standby)
	for _, input := range a.Inputs {
		if isIgnored(input) {
			f.Standby = append(f.Standby, input)
		} else {
			f.Inputs = append(f.Inputs, input)
		}
	}
	a.Follower = &f
}

// trackStandby keeps the entries of Standby up to date, and never calls for a roll.
// So one write that both changes a Secret and gives it Reloader's match is seen as
// a change, and not as the first sight of it.
func (a *assessor) trackStandby(stored map[string]baseline.Entry) {
	if !a.ReloaderUnknown {
		a.Baseline.ObeysReloader = a.ObeysReloader
	}
	if a.Baseline.ObeysReloader {
		a.keepOutOfSight(stored)
	}
	for _, input := range a.Standby {
		name, seen, meta := input.ID.String(), a.facts.Observations[input.ID], a.facts.Inventory.Objects[input.ID]
		entry, known := stored[name]
		// The annotations that put it on standby must be of the same version as the values.
		isSettled := seen.ignored || meta != nil && meta.ResourceVersion == seen.ResourceVersion
		if !known || isSettled && !a.isOwed(input.ID, entry) && (entry.Absent || entry.Other != nil || !maps.Equal(entry.Keys, seen.Keys)) {
			entry = seen.Entry
		}
		a.Baseline.Objects[name] = entry
	}
}

// keepOutOfSight keeps the entries of objects that a pattern or an annotation may
// choose again: those that cannot be listed, and those that were deleted while a roll waited.
func (a *assessor) keepOutOfSight(stored map[string]baseline.Entry) {
	inv := a.facts.Inventory
	for text, entry := range stored {
		list, _ := marks.ParseNameList(text) // An entry that names nothing is dropped.
		for _, name := range list.Names {
			if a.ReloaderUnknown || !inv.Lists(refs.GroupKind{Kind: string(name.Kind)}) || inv.Lacks(name) && !a.Follows(name) && a.isOwed(name, entry) {
				a.Baseline.Objects[text] = entry
			}
		}
	}
}

// isOwed reports whether pods still lack a change that came while the object was followed.
// Reloader would have restarted them at once, so the roll is due when it is followed again.
func (a *assessor) isOwed(name marks.Name, entry baseline.Entry) bool {
	return entry.Other != nil && entry.Other.Last != nil && !a.allCreatedAfter(name, *entry.Other.Last)
}

// reloaderUnknown keeps a command with no flag from a roll that an exclude or a pause period may forbid.
func (a *assessor) reloaderUnknown() *Wait {
	if !a.ReloaderUnknown || !a.Baseline.ObeysReloader {
		return nil
	}
	return &Wait{Reason: cluster.NamespaceUnreadable, Message: "its baseline was written under --reloader-annotations, " +
		"which a command that cannot list Secrets does not take over by itself; give that flag"}
}

// pausedByReloader leaves a roll to the rollout that Reloader has prepared. The
// debounce starts when that is resumed, which gives its first pod time to show.
func (a *assessor) pausedByReloader() *Wait {
	if !a.ObeysReloader || a.Reloader().PausedAt == "" {
		return nil
	}
	a.Memory.debounce = schedule.Debounce{}
	return &Wait{Reason: cluster.PausedByReloader, Message: follow.ResumeAdvice(&a.Workload)}
}

// pausePeriod gathers the changes that follow a first one into one roll. Reloader
// pauses the Deployment for that, which holds up deploys too.
func (a *assessor) pausePeriod() *Wait {
	since := a.gathersSince()
	if since.IsZero() {
		return nil
	}
	until := since.Add(a.PausePeriod)
	if !a.facts.Now.Before(until) || a.expiresBefore(until) {
		return nil
	}
	return &Wait{Reason: cluster.PausePeriod, Until: until, Message: fmt.Sprintf("its %s gathers changes until %s", reloader.PausePeriod, stamp(until))}
}

// gathersSince returns when the pause period of the next roll began, or zero if it has none.
func (a *assessor) gathersSince() time.Time {
	switch pending := a.Baseline.Pending; {
	case a.Next.Purpose != baseline.Rotation:
	case pending != nil && !pending.GathersSince.IsZero() && (a.PausePeriod > 0 || a.ReloaderUnknown):
		return pending.GathersSince
	case a.PausePeriod > 0:
		return cluster.Second(a.facts.Now)
	}
	return time.Time{}
}
