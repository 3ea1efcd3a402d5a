package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/leak"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/revoked"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// finding is an object that holds a revoked value.
type finding struct {
	cluster.Identity
	fields []leak.Field
	// copy is set for a copy of the revoked object, and release for a record of Helm's.
	copy    *cluster.Meta
	release *leak.Release
}

// sweep deletes what it may, and notes each place that holds a value, or did.
func (r *revoker) sweep(ctx context.Context) {
	searcher := r.list.Searcher(r.Object, r.Keys)
	if len(searcher.Short) > 0 {
		fmt.Fprintf(r.Err, "warning: a value of %s has under %d bytes, so it is looked for only in the object's own copies and Helm's records of it\n",
			cluster.Abridge(searcher.Short), revoked.MinLength)
	}
	findings, latest := r.search(ctx, searcher)
	inv := r.withoutMoved(r.Ops.Inventory(ctx, r.Namespace))
	if original, err := r.Ops.Original(ctx, r.Namespace, r.Object); err != nil {
		r.places = append(r.places, unknownPlace(err))
	} else {
		r.places = append(r.places, placesOf(r.Ops.Readers(ctx, inv, original, r.Keys, &ops.Memory{}))...)
	}
	for _, f := range findings {
		switch {
		case f.copy != nil:
			r.places = append(r.places, r.deleteCopy(ctx, inv, f))
		case f.release != nil:
			r.places = append(r.places, r.deleteRecord(ctx, f, latest[f.release.Name]))
		default:
			r.places = append(r.places, Place{Object: f.String(), Result: Remains, Detail: f.describe(), Advice: r.adviceFor(inv, f)})
		}
	}
}

// withoutMoved returns the inventory as it would be after the rolls of a dry run.
func (r *revoker) withoutMoved(inv *cluster.Inventory) *cluster.Inventory {
	isMoved := func(id cluster.Identity) bool {
		for owner := range inv.Owners(id) {
			if r.moved[owner.UID] {
				return true
			}
		}
		return r.moved[id.UID]
	}
	after := *inv
	after.Pods, after.Workloads = maps.Clone(inv.Pods), maps.Clone(inv.Workloads)
	maps.DeleteFunc(after.Pods, func(_ types.UID, pod *cluster.Pod) bool { return isMoved(pod.Identity) })
	maps.DeleteFunc(after.Workloads, func(_ types.UID, w *cluster.Workload) bool { return isMoved(w.Identity) })
	return &after
}

// search goes through the namespace. It also returns the last revision of each Helm release.
func (r *revoker) search(ctx context.Context, searcher revoked.Searcher) (findings []finding, latest map[string]int) {
	latest = map[string]int{}
	var notSearched []string
	for _, unlisted := range r.Ops.Reader.Scan(ctx, r.Namespace, func(object *unstructured.Unstructured) {
		f := finding{Identity: cluster.IdentityOf(object), fields: leak.Search(object, searcher.Find)}
		var versions []map[string][]byte
		if f.Group == "" && slices.Contains(refs.Kinds, refs.Kind(f.Kind)) {
			if f.release = leak.ReleaseOf(object, r.Object); f.release != nil {
				versions, latest[f.release.Name] = f.release.Versions, max(latest[f.release.Name], f.release.Revision)
			} else if whole, _ := kube.ObjectOf(object); whole != nil && whole.IsCopy() && whole.Sibling(whole.Source) == r.Object {
				versions, f.copy = append(versions, whole.Data), &whole.Meta
			} else if whole != nil && whole.ID() == r.Object {
				versions = append(versions, whole.Data)
			}
		}
		// These count whatever their length.
		for _, version := range versions {
			for _, key := range r.list.KeysIn(r.Object, version) {
				if len(f.fields) == 0 && slices.Contains(r.Keys, key) {
					f.fields = append(f.fields, leak.Field{Path: "data", Key: key})
				}
			}
		}
		if len(f.fields) > 0 {
			// A slip can put a value into a name, too.
			if searcher.Find([]byte(f.Name)) != "" {
				f.Name, f.copy, f.release = "(a name that holds the value)", nil, nil
			}
			findings = append(findings, f)
		}
	}) {
		if unlisted.Custom {
			notSearched = append(notSearched, unlisted.Kind.String())
		} else if place := unknownPlace(unlisted.Err); !slices.Contains(r.places, place) {
			r.places = append(r.places, place)
		}
	}
	if len(notSearched) > 0 {
		fmt.Fprintf(r.Err, "warning: these other kinds could not be listed, and were not searched: %s\n", strings.Join(notSearched, ", "))
	}
	return findings, latest
}

func (f finding) describe() string {
	var paths, keys []string
	for _, field := range f.fields {
		paths, keys = append(paths, field.Path), append(keys, field.Key)
	}
	slices.Sort(keys)
	return fmt.Sprintf("a revoked %s in %s", cluster.Abridge(slices.Compact(keys)), cluster.Abridge(paths))
}

// deleteCopy goes the way of gc, which looks again before and after, but keeps nothing for history.
func (r *revoker) deleteCopy(ctx context.Context, inv *cluster.Inventory, f finding) Place {
	place := Place{Object: f.String(), Result: Remains, Detail: "a copy with " + f.describe()}
	o := *r.Ops
	o.GC = gc.Policy{IgnoreHistory: true, IgnoreRotations: true}
	outcome := ops.Outcome{Verdict: o.JudgeSome(ctx, inv, []cluster.Meta{*f.copy})[0], Result: ops.Deleted}
	if !outcome.Free() {
		outcome.Result = ops.Kept
	} else if !r.DryRun { // The pods that a dry run has not replaced would keep it.
		outcomes, err := o.Collect(ctx, []gc.Verdict{outcome.Verdict})
		if err != nil {
			place.Advice = err.Error()
			return place
		}
		if len(outcomes) > 0 {
			outcome = outcomes[0]
		}
	}
	if outcome.Result == ops.Deleted {
		place.Result = Removed
		return place
	}
	place.Detail += "; kept by " + describeBlockers(outcome.Blockers)
	switch {
	case outcome.Has(gc.Current):
		place.Advice = "render the manifests with the new value, and apply them"
	case outcome.Has(gc.Job):
		place.Advice = "delete that Job, or let it finish"
	case outcome.Has(gc.Pod, gc.Template, gc.Consumer):
		place.Advice = "move those off it"
	case outcome.Has(gc.Finalizer):
		place.Advice = fmt.Sprintf("take the finalizer off, as with `kubectl keyturn release -n %s %s --holds`", r.Namespace, f.copy.ID())
	case outcome.Has(gc.Mutable):
		place.Advice = "delete it"
	}
	return place
}

func (r *revoker) deleteRecord(ctx context.Context, f finding, latest int) Place {
	release := f.release
	place := Place{Object: f.String(), Result: Remains, Detail: fmt.Sprintf("Helm's record of %s, revision %d (%s), with %s", release.Name, release.Revision, release.Status, f.describe())}
	switch {
	case !release.IsSuperseded(latest):
		place.Advice = "Helm needs it; upgrade the release without the value, then run this with --helm-history"
	case !r.HelmHistory:
		place.Advice = "--helm-history deletes it, after which Helm cannot roll back to that revision"
	default:
		if err := r.Ops.Writer.Delete(ctx, f.Identity); err != nil {
			place.Advice = err.Error()
		} else {
			place.Result = Removed
		}
	}
	return place
}

func (r *revoker) adviceFor(inv *cluster.Inventory, f finding) string {
	target := fmt.Sprintf("-n %s %s/%s", r.Namespace, strings.ToLower(f.GroupKind().String()), f.Name)
	w := inv.Workloads[f.UID]
	switch {
	case !slices.ContainsFunc(f.fields, func(field leak.Field) bool { return !field.IsLastApplied() }):
		return fmt.Sprintf("`kubectl annotate %s %s-`", target, corev1.LastAppliedConfigAnnotation)
	case f.GroupKind() == refs.Job, f.GroupKind() == refs.Pod && f.Owner == "", w != nil && inv.IsHistory(w), f.Kind == "Event":
		return fmt.Sprintf("`kubectl delete %s`", target)
	case f.Owner != "":
		return "take it out of what made this, and let that replace it"
	}
	return "take it out where this object is defined, and apply that"
}
