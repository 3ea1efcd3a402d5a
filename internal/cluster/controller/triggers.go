package controller

import (
	"cmp"
	"reflect"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// needs returns the objects on which a workload's next roll can depend.
func needs(workload cluster.Holder) []marks.Name {
	names := []marks.Name{roll.BaselineName(workload.Key)}
	followed, _ := roll.Followed(workload)
	for _, reading := range append(followed, roll.Mounted(workload)...) {
		names = append(names, reading.ID)
	}
	return names
}

func (c *controller) objectChanged(before, after *cluster.Meta) {
	object := cmp.Or(after, before)
	// A write to a baseline is the record of a sync, and calls for no other.
	if after == nil || !after.IsBaseline {
		for _, workload := range c.cache.Needing(object.Namespace, object.ID()) {
			c.rolls.loop.queue.Add(workload.Key)
		}
	}
	for _, meta := range []*cluster.Meta{before, after} {
		if meta == nil {
			continue
		}
		if meta.IsCopy() || meta.Current != "" {
			c.sweeps.soon(meta.Namespace)
		}
		if meta.PublishCA != "" && meta.Kind == string(refs.Secret) {
			c.publishing.loop.queue.Add(cluster.Key{Namespace: meta.Namespace, Kind: meta.Kind, Name: meta.PublishCA})
		}
	}
	if object.Kind == string(refs.Secret) && len(c.cache.Publishers(object.Namespace, object.Name)) > 0 {
		c.publishing.loop.queue.Add(object.Key)
	}
	// Its workload may have stopped following while the controller was down.
	if before == nil && after.IsBaseline {
		c.sweeps.soon(after.Namespace)
	}
}

func (c *controller) holderChanged(before, after *cluster.Holder) {
	holder := cmp.Or(after, before)
	if holder.Workload != nil {
		c.rolls.workloadChanged(before, after)
	}
	if before != nil && after != nil && sameBarVersion(*before, *after) {
		return
	}
	namesCopy := slices.ContainsFunc(holder.Refs, func(ref cluster.Ref) bool { return cluster.LooksLikeCopy(ref.ID.Name) })
	if namesCopy || c.sweeps.isActive(holder.Namespace) {
		c.sweeps.soon(holder.Namespace)
	}
}

// sameBarVersion reports whether a change was to nothing that keyturn records,
// as most changes of status are.
func sameBarVersion(a, b cluster.Holder) bool {
	a.ResourceVersion = b.ResourceVersion
	return reflect.DeepEqual(a, b)
}
