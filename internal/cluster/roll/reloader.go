package roll

import (
	"fmt"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/schedule"
	"keyturn.dev/keyturn/internal/shared/refs"
	"keyturn.dev/keyturn/internal/shared/reloader"
)

// trackStandby keeps the entries of Standby up to date, and never calls for a roll.
// So one write that both changes a Secret and gives it Reloader's match is seen as
// a change, and not as the first sight of it.
func (a *assessor) trackStandby(stored map[string]baseline.Entry) {
	inv := a.facts.Inventory
	// What patterns and annotations choose cannot be told without the lists.
	if a.Baseline.ObeysReloader && slices.ContainsFunc(refs.Kinds, func(kind refs.Kind) bool { return !inv.Lists(refs.GroupKind{Kind: string(kind)}) }) {
		maps.Copy(a.Baseline.Objects, stored)
	} else {
		a.Baseline.ObeysReloader = a.ObeysReloader
	}
	for _, input := range a.Standby {
		name, seen, meta := input.ID.String(), a.facts.Observations[input.ID], inv.Objects[input.ID]
		entry, known := stored[name]
		// The annotations that put it on standby must be of the same version as the values.
		isSettled := meta != nil && meta.ResourceVersion == seen.ResourceVersion
		if !known || isSettled && (entry.Absent || entry.Other != nil || !maps.Equal(entry.Keys, seen.Keys)) {
			entry = seen.Entry
		}
		a.Baseline.Objects[name] = entry
	}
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
	if a.PausePeriod <= 0 || a.Next.Purpose != baseline.Rotation {
		return nil
	}
	since := cluster.Second(a.facts.Now)
	if pending := a.Baseline.Pending; pending != nil {
		since = pending.Since
	}
	until := since.Add(a.PausePeriod)
	if !a.facts.Now.Before(until) || a.expiresBefore(until) {
		return nil
	}
	return &Wait{Reason: cluster.PausePeriod, Until: until, Message: fmt.Sprintf("its %s gathers changes until %s", reloader.PausePeriod, stamp(until))}
}
