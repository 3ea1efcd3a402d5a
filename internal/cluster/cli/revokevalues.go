package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/leak"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/revoked"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// record works out which values to revoke, and stores their digests.
func (r *revoker) record(ctx context.Context) error {
	original, err := r.Ops.Original(ctx, r.Namespace, r.Object)
	if err != nil {
		return err
	}
	before, err := r.Ops.Revoked(ctx, r.Namespace)
	if err != nil {
		return err
	}
	if keys := before.KeysIn(r.Object, original.Data); len(keys) > 0 {
		return fmt.Errorf("%s has a revoked value again, in %s; write a new one, then run this again", r.Object, cluster.Abridge(keys))
	}
	history, copies, err := r.history(ctx, original)
	if err != nil {
		return err
	}
	r.noteForced(history)
	// This goes first, since the doubts about a key advise --keep-current.
	if err := r.refuseHalted(r.Ops.Plan(ctx, r.Ops.Inventory(ctx, r.Namespace), &ops.Memory{})); err != nil {
		return err
	}
	if err := r.chooseKeys(history, before); err != nil {
		return err
	}
	r.noteForced(history)
	if err := r.prove(ctx, original); err != nil {
		return err
	}
	r.list, err = r.Ops.AmendRevoked(ctx, r.Namespace, func(list *revoked.List) {
		for _, key := range r.Keys {
			for _, version := range history.Earlier(key) {
				list.Add(r.Object, key, version.Data[key])
			}
			list.Keep(r.Object, key, original.Data[key])
		}
		for _, c := range copies {
			if len(list.KeysIn(r.Object, c.Data)) > 0 {
				list.AddCopy(r.Object, c.Name)
			}
		}
	})
	if err == nil {
		r.announce(history, before)
	}
	return err
}

// announce lets the user see whether the value that leaked can be among those revoked.
func (r *revoker) announce(history leak.History, before *revoked.List) {
	for _, key := range r.Keys {
		var sources []string
		for _, version := range slices.Backward(history.Earlier(key)) {
			if !slices.Contains(sources, version.Source) {
				sources = append(sources, version.Source)
			}
		}
		if slices.Contains(before.Of(r.Object).Keys(), key) {
			sources = append(sources, "the last revoke")
		}
		r.keptSince = cluster.Latest(r.keptSince, history.Since(key))
		r.say(history.Original.Key, "keeps the %s that was written at %s; revoked are the earlier values known from %s",
			key, history.Since(key).Format(time.RFC3339), cluster.Abridge(sources))
	}
	if r.keysGuessed {
		fmt.Fprintln(r.Err, "warning: several keys have changed; if one is no secret, such as a user name, name only the others with --key")
	}
}

// chooseKeys refuses unless each key has a new value, since the one that leaked would otherwise stay.
func (r *revoker) chooseKeys(history leak.History, before *revoked.List) error {
	known := slices.Concat(before.Of(r.Object).Keys(), history.ChangedKeys())
	if slices.Sort(known); r.Keys == nil {
		r.Keys = slices.Compact(slices.Clone(known))
		r.keysGuessed = len(r.Keys) > 1
	}
	unchanged := func(what string) error {
		return fmt.Errorf("%s has no new value: no copy, Helm record or last-applied annotation has another than it has had since %s. Write a new one, then run this again. "+
			"If you have, and keyturn never saw the old one, give that with --key and --value-file", what, history.Original.Written.Format(time.RFC3339))
	}
	if len(r.Keys) == 0 {
		return unchanged(r.Object.String())
	}
	for _, key := range r.Keys {
		what := fmt.Sprintf("the key %s of %s", key, r.Object)
		switch doubt := history.Doubt(key, before, r.Ops.Clock.Now()); {
		case !slices.Contains(known, key):
			return unchanged(what)
		case history.Contains(key):
			return fmt.Errorf("%s has an earlier value inside its current one, so that could never be gone. Write a wholly new one, or if this key did not leak, name those that did with --key", what)
		case doubt != "" && !r.KeepCurrent && r.Value == nil:
			return fmt.Errorf("%s %s, so that may be the one that leaked. Write a new one, then run this again. "+
				"If this is the new one, add --keep-current; if this key did not leak, name those that did with --key", what, doubt)
		}
	}
	return nil
}

// history returns what the object is known to have held, and its copies.
func (r *revoker) history(ctx context.Context, original *cluster.Object) (h leak.History, copies []*cluster.Object, _ error) {
	h.Original = original
	metas, err := r.Ops.Reader.Metas(ctx, r.Object.Kind, r.Namespace)
	errs := []error{err}
	for _, meta := range metas {
		if meta.IsCopy() && meta.Source == r.Object.Name {
			object, err := r.Ops.Reader.Object(ctx, meta.Key)
			if errs = append(errs, err); object != nil {
				h.Versions, copies = append(h.Versions, leak.Version{Data: object.Data, Source: object.Name, Created: object.Created}), append(copies, object)
			}
		}
	}
	for _, kind := range refs.Kinds {
		errs = append(errs, r.Ops.Reader.Each(ctx, refs.GroupKind{Kind: string(kind)}, r.Namespace, leak.HelmRecords, func(record *unstructured.Unstructured) {
			if release := leak.ReleaseOf(record, r.Object); release != nil {
				for _, data := range release.Versions {
					h.Versions = append(h.Versions, leak.Version{Data: data, Release: release, Created: record.GetCreationTimestamp().UTC(),
						Source: fmt.Sprintf("revision %d of %s", release.Revision, release.Name)})
				}
			}
		}))
	}
	backup, err := r.Ops.Reader.Backup(ctx, original.Key)
	if whole := (&unstructured.Unstructured{}); backup != nil && whole.UnmarshalJSON(backup.Manifest) == nil {
		h.Versions = append(h.Versions, leak.Version{Data: leak.LastApplied(whole), Source: "its last-applied annotation"})
	}
	if r.Value != nil {
		// A file usually ends in a newline that the value may not have had.
		for _, value := range [][]byte{r.Value, bytes.TrimRight(r.Value, "\r\n")} {
			if bytes.Equal(value, original.Data[r.Keys[0]]) {
				return h, nil, fmt.Errorf("the key %s of %s still has the value in --value-file; write a new one, then run this again", r.Keys[0], r.Object)
			}
			h.Versions = append(h.Versions, leak.Version{Data: map[string][]byte{r.Keys[0]: value}, Source: "--value-file"})
		}
	}
	return h, copies, errors.Join(append(errs, err)...)
}
