package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// PinKey is the Secret that keys the suffixes of a namespace's live copies.
var PinKey = marks.Name{Kind: refs.Secret, Name: "keyturn.pin-key"}

const pinKeySize = 32

// wantedCopy is a live copy that must exist.
type wantedCopy struct {
	original *cluster.Object
	suffix   string
}

func (c wantedCopy) name() marks.Name {
	return c.original.Sibling(copies.Name(c.original.Name, c.suffix))
}

// refusal is the error for a copy that cannot be made, however often that is tried.
type refusal struct {
	original marks.Name
	message  string
}

func (r *refusal) Error() string { return r.message }

// asRefusal tells the word of a quota, a policy or RBAC from a passing fault.
func asRefusal(original marks.Name, err error) error {
	var refused *refusal
	switch {
	case err == nil || isNamespaceGoing(err):
		return err
	case errors.As(err, &refused), IsMissingRight(err), apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return &refusal{original, err.Error()}
	}
	return err
}

// nameCopies reads the originals, as they were assessed, and names the copy of each.
func (o *Ops) nameCopies(ctx context.Context, p *Plan, moves []roll.Move) (wanted []wantedCopy, _ error) {
	for _, move := range moves {
		original, err := o.Reader.Object(ctx, cluster.KeyOf(p.Inventory.Name, move.ID))
		if err != nil {
			return nil, err
		}
		if original == nil || original.ResourceVersion != move.ResourceVersion {
			return nil, apierrors.NewConflict(schema.GroupResource{Resource: string(move.ID.Kind)}, move.ID.Name, errors.New("it has changed since it was read"))
		}
		if move.Suffix == "" {
			key, err := p.pinKey(func() ([]byte, error) { return o.pinKey(ctx, p.Inventory.Name) })
			if err != nil {
				return nil, asRefusal(move.ID, err)
			}
			move.Suffix = original.Content(original.Name).Suffix(key)
		}
		wanted = append(wanted, wantedCopy{original, move.Suffix})
	}
	return wanted, nil
}

// pinKey returns the namespace's key, and makes one if there is none. A key
// counts only beside its Secret's own UID, which nobody knows before the Secret
// is created. So one who may only create Secrets cannot choose it, and then test
// guesses against the suffixes in pods.
func (o *Ops) pinKey(ctx context.Context, namespace string) (key []byte, _ error) {
	own := cluster.OwnSecret{Namespace: namespace, Name: PinKey.Name, Type: marks.PinKey, Label: marks.PinKey, Annotations: bookkeeping()}
	err := untilSettled(func() error {
		secret, err := o.Reader.Object(ctx, cluster.KeyOf(namespace, PinKey))
		if own.Data = nil; secret == nil && err == nil {
			secret, err = o.Writer.Save(ctx, own, nil)
		}
		switch {
		case err != nil:
			return err
		case secret.Type != marks.PinKey:
			return &refusal{message: fmt.Sprintf("the Secret %s is not keyturn's, but has the name of its key; rename it", PinKey.Name)}
		case string(secret.Data["uid"]) == string(secret.UID) && len(secret.Data["key"]) == pinKeySize:
			key = secret.Data["key"]
			return nil
		}
		key = make([]byte, pinKeySize)
		rand.Read(key)
		own.Data = map[string][]byte{"key": key, "uid": []byte(secret.UID)}
		_, err = o.Writer.Save(ctx, own, secret)
		return err
	})
	return key, err
}

func (o *Ops) makeCopies(ctx context.Context, wanted []wantedCopy) error {
	for _, c := range wanted {
		if err := untilSettled(func() error { return o.makeCopy(ctx, c) }); err != nil {
			return asRefusal(c.original.ID(), err)
		}
	}
	return nil
}

// makeCopy takes nothing on trust: not an object that has the name already, nor
// what the API server made of a new one.
func (o *Ops) makeCopy(ctx context.Context, c wantedCopy) error {
	existing, err := o.Reader.Object(ctx, cluster.KeyOf(c.original.Namespace, c.name()))
	switch {
	case err != nil:
		return err
	case existing != nil && !c.is(existing):
		return &refusal{message: fmt.Sprintf("%s exists, and is not an immutable live copy of the same content; delete it", c.name())}
	case existing != nil:
		return nil
	}
	made, err := o.Writer.CreateCopy(ctx, c.original, c.name().Name)
	if err != nil || c.is(made) {
		return err
	}
	if err := o.Writer.Delete(ctx, made.Identity); err != nil {
		return err
	}
	return &refusal{message: fmt.Sprintf("admission changed %s as it was created; have it pass over objects with the label %s", c.name(), marks.LiveCopy)}
}

func (c wantedCopy) is(object *cluster.Object) bool {
	name := c.original.Name
	return object.IsLive && object.Source == name && object.Immutable && object.Type == c.original.Type &&
		maps.Equal(object.Content(name).Data, c.original.Content(name).Data)
}

// DropPinKey deletes a namespace's key once it has no live copy, and nothing asks
// for one. It returns whether it did.
func (o *Ops) DropPinKey(ctx context.Context, inv *cluster.Inventory) (bool, error) {
	isSpare := func(inv *cluster.Inventory) bool {
		key := inv.Objects[PinKey]
		if key == nil || !key.IsPinKey || inv.Namespace == nil || inv.Namespace.Settings.LivePin != "" || len(inv.Errors()) > 0 {
			return false
		}
		for _, w := range inv.Workloads {
			if w.Rollable && w.Settings.LivePin != "" {
				return false
			}
		}
		return len(inv.Select(func(m cluster.Meta) bool { return m.IsLive })) == 0
	}
	if !isSpare(inv) {
		return false, nil
	}
	err := o.Writer.Delete(ctx, inv.Objects[PinKey].Identity)
	return err == nil, err
}

// CurrentLiveCopy returns the live copy of what an original holds now, or else the original.
func (o *Ops) CurrentLiveCopy(ctx context.Context, meta cluster.Meta) (*cluster.Meta, error) {
	all, err := o.Reader.Metas(ctx, refs.Kind(meta.Kind), meta.Namespace)
	all = slices.DeleteFunc(all, func(m cluster.Meta) bool { return !m.IsLive || m.Source != meta.Name })
	if len(all) == 0 {
		return &meta, err
	}
	original, err := o.Reader.Object(ctx, meta.Key)
	for i := 0; original != nil && err == nil && i < len(all); i++ {
		var candidate *cluster.Object
		if candidate, err = o.Reader.Object(ctx, all[i].Key); candidate != nil && (wantedCopy{original: original}).is(candidate) {
			return &candidate.Meta, nil
		}
	}
	return &meta, err
}
