package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/leak"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/revoked"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/printable"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Revocation is the command line of revoke.
type Revocation struct {
	Object marks.Name
	// Keys are those whose earlier values to revoke. Nil is all that have changed.
	Keys []string
	// Value is an earlier value of the one key, for when no copy of it is left.
	Value       []byte
	HelmHistory bool
	Timeout     time.Duration
}

// revoker is one run of revoke.
type revoker struct {
	Session
	Revocation
	list *revoked.List
	// moved has the workloads that a dry run would have rolled.
	moved  map[types.UID]bool
	places []Place
}

// Revoke takes the earlier values of an object out of its namespace, and returns
// true if none is left. Its first write is the record of what they are, and all
// that follows goes by that record. So it can be run again at any point, also
// once it has deleted the last copy of a value.
func (s Session) Revoke(ctx context.Context, request Revocation, format Format) (gone bool, _ error) {
	if format == JSON {
		s.results = &[]result{}
	}
	o := *s.Ops
	s.Ops = &o
	r := &revoker{Session: s, Revocation: request, moved: map[types.UID]bool{}}
	switch err := r.record(ctx); {
	case ops.IsMissingRight(err):
		r.places = append(r.places, unknownPlace(err))
	case err != nil:
		return false, err
	default:
		// Nothing hangs on a soak, since there is no way back.
		o.Revoking, o.Roll.Revoking, o.Roll.Soak = r.list, r.Object, 0
		r.moveReaders(ctx)
		r.sweep(ctx)
	}
	if ctx.Err() != nil {
		return false, fmt.Errorf("it was stopped before it had finished, so run it again: %w", ctx.Err())
	}
	report := placeReport{Object: r.Object.String(), Keys: r.Keys, DryRun: s.DryRun, Gone: allGone(r.places), Places: r.places}
	if s.results != nil {
		report.Rolls = *s.results
	}
	verdict := "is nowhere in namespace " + s.Namespace + ". Switch it off where it is checked, too."
	switch {
	case !report.Gone:
		verdict = "is not gone. See to the places above, and run this again."
	case s.DryRun:
		verdict = "would then be nowhere in namespace " + s.Namespace + "."
	}
	return report.Gone, s.printPlaces(format, report, fmt.Sprintf("What was revoked of %s %s", r.Object, verdict))
}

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
	versions, copies, err := r.earlierVersions(ctx, original)
	if err != nil {
		return err
	}
	earlier := map[string][][]byte{}
	for _, version := range versions {
		for key, value := range version {
			if len(value) > 0 && !bytes.Equal(value, original.Data[key]) && (r.Keys == nil || slices.Contains(r.Keys, key)) {
				earlier[key] = append(earlier[key], value)
			}
		}
	}
	known := slices.AppendSeq(before.Of(r.Object).Keys(), maps.Keys(earlier))
	if err := r.chooseKeys(known, original); err != nil {
		return err
	}
	r.list, err = r.Ops.AmendRevoked(ctx, r.Namespace, func(list *revoked.List) {
		for _, key := range slices.Sorted(maps.Keys(earlier)) {
			for _, value := range earlier[key] {
				list.Add(r.Object, key, value)
			}
		}
		for _, c := range copies {
			if len(list.KeysIn(r.Object, c.Data)) > 0 {
				list.AddCopy(r.Object, c.Name)
			}
		}
	})
	if err == nil {
		r.say(original.Key, "keeps the value that was written at %s; each earlier value of %s is revoked", original.Written.Format(time.RFC3339), strings.Join(r.Keys, ", "))
	}
	return err
}

// chooseKeys refuses unless each key has an earlier value, since the one that leaked would then be the current one.
func (r *revoker) chooseKeys(known []string, original *cluster.Object) error {
	slices.Sort(known)
	if r.Keys == nil {
		r.Keys = slices.Compact(known)
	}
	what := r.Object.String()
	if i := slices.IndexFunc(r.Keys, func(key string) bool { return !slices.Contains(known, key) }); i >= 0 {
		what = fmt.Sprintf("the key %s of %s", r.Keys[i], r.Object)
	} else if len(r.Keys) > 0 {
		return nil
	}
	return fmt.Errorf("%s has no new value: no copy, Helm record or last-applied annotation has another than it has had since %s. Write a new one, then run this again. "+
		"If you have, and keyturn never saw the old one, give that with --key and --value-file", what, original.Written.Format(time.RFC3339))
}

// earlierVersions returns what the object is known to have held, and its copies.
func (r *revoker) earlierVersions(ctx context.Context, original *cluster.Object) (versions []map[string][]byte, copies []*cluster.Object, _ error) {
	if r.Value != nil {
		// A file usually ends in a newline that the value may not have had.
		for _, value := range [][]byte{r.Value, bytes.TrimRight(r.Value, "\r\n")} {
			if bytes.Equal(value, original.Data[r.Keys[0]]) {
				return nil, nil, fmt.Errorf("the key %s of %s still has the value in --value-file; write a new one, then run this again", r.Keys[0], r.Object)
			}
			versions = append(versions, map[string][]byte{r.Keys[0]: value})
		}
	}
	metas, err := r.Ops.Reader.Metas(ctx, r.Object.Kind, r.Namespace)
	errs := []error{err}
	for _, meta := range metas {
		if meta.IsCopy() && meta.Source == r.Object.Name {
			object, err := r.Ops.Reader.Object(ctx, meta.Key)
			if errs = append(errs, err); object != nil {
				versions, copies = append(versions, object.Data), append(copies, object)
			}
		}
	}
	for _, kind := range refs.Kinds {
		errs = append(errs, r.Ops.Reader.Each(ctx, refs.GroupKind{Kind: string(kind)}, r.Namespace, leak.HelmRecords, func(record *unstructured.Unstructured) {
			if release := leak.ReleaseOf(record, r.Object); release != nil {
				versions = append(versions, release.Versions...)
			}
		}))
	}
	backup, err := r.Ops.Reader.Backup(ctx, original.Key)
	if whole := (&unstructured.Unstructured{}); backup != nil && whole.UnmarshalJSON(backup.Manifest) == nil {
		versions = append(versions, leak.LastApplied(whole))
	}
	return versions, copies, errors.Join(append(errs, err)...)
}

// moveReaders rolls the object's followers, and waits for the pods that are on their way out.
func (r *revoker) moveReaders(ctx context.Context) {
	deadline := r.Ops.Clock.Now().Add(r.Timeout)
	run := r.newRun(ctx, []*cluster.Inventory{r.Ops.Inventory(ctx, r.Namespace)}, func(step *ops.Step) bool { return step.Follows(r.Object) })
	run.deadline = deadline
	// What could not be moved shows among the readers.
	if err := run.finish(ctx); err != nil && ctx.Err() == nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintf(r.Err, "warning: %s\n", printable.Text(strings.TrimSpace(line)))
		}
	}
	if r.DryRun {
		for _, step := range run.plans()[0].Steps {
			if step.Rolled != "" && !step.IsManual() || !step.Skip && isQueued(step) {
				for _, id := range append([]cluster.Identity{step.Identity}, step.Rollouts...) {
					r.moved[id.UID] = true
				}
			}
		}
		return
	}
	r.awaitReaders(ctx, r.Object, r.Keys, max(deadline.Sub(r.Ops.Clock.Now()), 0), func(readers []leak.Reader, _ []error) bool {
		return slices.ContainsFunc(readers, func(reader leak.Reader) bool { return reader.Leaving })
	})
}

// allow takes back the revocation of the values that an object has now.
func (s Session) allow(ctx context.Context, name marks.Name) (Session, error) {
	original, err := s.Ops.Original(ctx, s.Namespace, name)
	if err != nil {
		return s, err
	}
	list, err := s.Ops.Revoked(ctx, s.Namespace)
	keys := list.KeysIn(name, original.Data)
	if len(keys) == 0 {
		return s, err
	}
	o := *s.Ops
	if o.Revoking, err = s.Ops.AmendRevoked(ctx, s.Namespace, func(list *revoked.List) { list.Allow(name, original.Data) }); err == nil {
		s.say(original.Key, "may have its current %s again, though that was revoked", cluster.Abridge(keys))
	}
	s.Ops = &o
	return s, err
}
