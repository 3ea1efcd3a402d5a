package ops

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Edits remembers, for one namespace, how originals compared with their copies,
// so that each version is read once.
type Edits struct{ compared map[pair][]string }

type pair struct {
	originalVersion string
	original, copy  types.UID
}

// Edited returns the keys in which each original differs from its current copy.
func (o *Ops) Edited(ctx context.Context, inv *cluster.Inventory, memory *Edits) (map[marks.Name][]string, error) {
	edited, compared := map[marks.Name][]string{}, map[pair][]string{}
	var errs []error
	for _, original := range inv.Select(func(m cluster.Meta) bool { return m.Current != "" }) {
		current, exists := inv.Objects[original.Sibling(original.Current)]
		if !exists || !current.IsCopy() {
			continue
		}
		p := pair{original.ResourceVersion, original.UID, current.UID}
		keys, known := memory.compared[p]
		if !known {
			var err error
			if keys, err = o.compare(ctx, original, current); err != nil {
				errs = append(errs, err)
				continue
			}
		}
		edited[original.ID()], compared[p] = keys, keys
	}
	memory.compared = compared
	return edited, errors.Join(errs...)
}

func (o *Ops) compare(ctx context.Context, original, current cluster.Meta) ([]string, error) {
	a, err := o.Client.Object(ctx, original.Key)
	// An original that has moved on to another copy is compared next time.
	if a == nil || a.Current != current.Name {
		return nil, err
	}
	b, err := o.Client.Object(ctx, current.Key)
	if b == nil {
		return nil, err
	}
	return a.DifferingKeys(b), nil
}
