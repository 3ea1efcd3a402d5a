package cluster

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/shared/marks"
)

// Inventory is what one namespace holds.
type Inventory struct {
	Namespace string
	Objects   map[marks.Name]Meta
	Holders   map[types.UID]Holder
	// Unlisted says, for each kind that is missing here, why it is.
	Unlisted []error
}

// Gather sorts what was listed in a scope, a namespace or "" for all, into
// namespaces. It returns at least one Inventory, so that unlisted is never lost.
func Gather(scope string, objects []Meta, holders []Holder, unlisted []error) []*Inventory {
	byNamespace := map[string]*Inventory{}
	in := func(namespace string) *Inventory {
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = &Inventory{
				Namespace: namespace, Objects: map[marks.Name]Meta{}, Holders: map[types.UID]Holder{}, Unlisted: unlisted,
			}
		}
		return byNamespace[namespace]
	}
	for _, meta := range objects {
		in(meta.Namespace).Objects[meta.ID()] = meta
	}
	for _, holder := range holders {
		in(holder.Namespace).Holders[holder.UID] = holder
	}
	if len(byNamespace) == 0 {
		in(scope)
	}
	return slices.SortedFunc(maps.Values(byNamespace), func(a, b *Inventory) int { return cmp.Compare(a.Namespace, b.Namespace) })
}

// Select returns the objects that match, by kind and name.
func (inv *Inventory) Select(match func(Meta) bool) []Meta {
	var found []Meta
	for _, meta := range inv.Objects {
		if match(meta) {
			found = append(found, meta)
		}
	}
	slices.SortFunc(found, func(a, b Meta) int { return a.Compare(b.Key) })
	return found
}

// SortedHolders returns the holders by kind and name.
func (inv *Inventory) SortedHolders() []Holder {
	return slices.SortedFunc(maps.Values(inv.Holders), func(a, b Holder) int { return a.Compare(b.Key) })
}

// IsHistory reports whether only a rollback would make pods from the holder.
func (inv *Inventory) IsHistory(h Holder) bool {
	owner := inv.Holders[h.Owner].Workload
	switch {
	case !h.Idle || owner == nil:
		return h.Idle
	case h.Kind == ReplicaSet:
		// A paused Deployment scales up an old ReplicaSet, not its template.
		return !owner.Manual
	}
	// A StatefulSet's pods below its partition come back on the current revision.
	return !slices.Contains(owner.Revisions[:], h.Name)
}

// Top returns the workload that made the holder, or the holder itself.
func (inv *Inventory) Top(h Holder) Holder {
	// No chain is longer than CronJob, Job, Pod; the bound is against a cycle.
	for range 3 {
		if owner, found := inv.Holders[h.Owner]; found {
			h = owner
		}
	}
	return h
}

// Compare orders keys by namespace, kind and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}
