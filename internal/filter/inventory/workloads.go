package inventory

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Workload is an object with pod templates, or with a field in the Config's references.
type Workload struct {
	*stream.Object
	// Shape.Rolls is false for a hook, too.
	refs.Shape
	Pods []*Pod
	// Reads has the reads of all its pods, then those of references.
	Reads          []*Read
	Ignore, Follow NameSet
	// ObeysReloader means that the cluster side has taken Reloader's place.
	ObeysReloader bool

	bySecret map[marks.Name][]*Read
}

// NameSet is a list of names that is quick to search, however long.
type NameSet struct {
	marks.NameList
	named map[marks.Name]bool
}

// Lists reports whether it has the name itself, and not only a wildcard for it.
func (s NameSet) Lists(name marks.Name) bool { return s.named[name] }

// Has reports whether it covers the name.
func (s NameSet) Has(name marks.Name) bool {
	return s.Lists(name) || marks.NameList{All: s.All, AllOf: s.AllOf}.Has(name)
}

// Pod is a pod template, or a Pod.
type Pod struct {
	*stream.Field
	// Annotations is the place of its annotations, present or not.
	Annotations *stream.Field
	Reads       []*Read
}

// TakesAnnotations reports whether a pod template may be annotated. The schema of
// a kind that keyturn does not know may have no place for metadata.
func (w *Workload) TakesAnnotations(pod *Pod) bool {
	return !w.Guessed || pod.Get("metadata").IsMapping()
}

// Read is one reference to a Secret or a ConfigMap.
type Read struct {
	refs.Use
	// Field holds the name.
	Field    *stream.Field
	Workload *Workload
	// Pod is nil for a field in the Config's references.
	Pod *Pod
	// Secret is what it reads; the original, if Field names a copy of one.
	Secret *Secret
	// Copy is the name of that copy, or "".
	Copy string
	// Ignored means that the workload reloads it by itself.
	Ignored bool
	// Unsure means that Secret is a match by name only, for want of a namespace.
	Unsure bool
}

// Active reports whether a change of the Secret should roll the workload.
func (r *Read) Active() bool { return r.Workload.Rolls && !r.Ignored && !r.Kubelet }

func (inv *Inventory) gatherWorkloads() error {
	templates, references := pathsByKind(inv.config.Workloads), pathsByKind(inv.config.References)
	for _, o := range inv.Objects {
		shape, hasPods := refs.ShapeOf(o.GroupKind, o.Field)
		extra, fields := templates[o.GroupKind], references[o.GroupKind]
		if shape.Scanned && !shape.Rolls { // a Job stays a Job, whatever the Config says
			extra, fields = nil, nil
		}
		if (!hasPods && extra == nil && fields == nil) || isSealed(o) {
			continue
		}
		paths := extra
		if hasPods && (shape.Rolls || (extra == nil && fields == nil)) {
			paths = append([]refs.Path{shape.Templates}, extra...)
		}
		w := &Workload{Object: o, Shape: shape, ObeysReloader: *inv.config.ReloaderAnnotations}
		w.Rolls = (shape.Rolls || extra != nil || fields != nil) && !IsHook(o)
		w.Guessed = shape.Guessed && extra == nil
		w.Scanned = shape.Scanned && extra == nil && fields == nil
		if err := w.readAnnotations(); err != nil {
			return err
		}
		inv.gatherReads(w, paths, fields)
		inv.Workloads = append(inv.Workloads, w)
	}
	return nil
}

func pathsByKind(fields []config.FieldPath) map[refs.GroupKind][]refs.Path {
	paths := map[refs.GroupKind][]refs.Path{}
	for _, f := range fields {
		kind := refs.GroupKind{Group: f.Group, Kind: f.Kind}
		paths[kind] = append(paths[kind], refs.MustPath(f.Path)) // the Config was validated
	}
	return paths
}

func (w *Workload) readAnnotations() error {
	for _, a := range []struct {
		key string
		set *NameSet
	}{{marks.Ignore, &w.Ignore}, {marks.Follow, &w.Follow}} {
		var err error
		if a.set.NameList, err = marks.ParseNameList(w.Annotation(a.key)); err != nil && w.Rolls {
			return w.AnnotationField(a.key).Errorf("%s: %v", a.key, err)
		}
		for _, name := range a.set.Names {
			if a.set.named == nil {
				a.set.named = map[marks.Name]bool{}
			}
			a.set.named[name] = true
		}
	}
	return nil
}

// ReadsOf returns the workload's references to one Secret.
func (w *Workload) ReadsOf(s *Secret) []*Read {
	if w.bySecret == nil {
		w.bySecret = map[marks.Name][]*Read{}
		for _, r := range w.Reads {
			w.bySecret[r.Secret.Local()] = append(w.bySecret[r.Secret.Local()], r)
		}
	}
	return w.bySecret[s.Local()]
}

func (inv *Inventory) gatherReads(w *Workload, templates, references []refs.Path) {
	for i, path := range templates {
		if slices.ContainsFunc(templates[:i], func(earlier refs.Path) bool { return slices.Equal(earlier, path) }) {
			continue
		}
		for _, template := range refs.Select(w.Field, path) {
			pod := &Pod{Field: template, Annotations: template.Get("metadata", "annotations")}
			w.Pods = append(w.Pods, pod)
			for _, ref := range refs.InPodSpec(template.Get("spec")) {
				pod.Reads = append(pod.Reads, inv.read(w, pod, ref))
			}
			w.Reads = append(w.Reads, pod.Reads...)
		}
	}
	for _, path := range references {
		for _, name := range refs.Select(w.Field, path) {
			if name.Text() != "" {
				w.Reads = append(w.Reads, inv.read(w, nil, refs.Ref[*stream.Field]{Kind: refs.Secret, Name: name}))
			}
		}
	}
}

type guess struct {
	ID
	kubelet bool
}

func (inv *Inventory) read(w *Workload, pod *Pod, ref refs.Ref[*stream.Field]) *Read {
	r := &Read{Use: ref.Use, Field: ref.Name, Workload: w, Pod: pod}
	id := inv.idOf(ref.Kind, ref.Name.Text(), w.Object)
	matches := inv.Matches(id)
	switch {
	case len(matches) == 0:
		if original := inv.strayCopy(id); original != nil {
			matches, r.Copy = []*Secret{original}, id.Name
		} else {
			matches = []*Secret{inv.secret(id)}
		}
	case matches[0].Original != nil:
		matches, r.Copy = []*Secret{matches[0].Original}, id.Name
	}
	r.Secret, r.Unsure = matches[0], matches[0].Namespace != id.Namespace
	r.Ignored = w.Ignores(r.Secret) || w.isExempt(r)
	// One reader is enough to put the other matches in doubt. Giving them every
	// reader would take time by the square.
	if key := (guess{id, r.Kubelet}); inv.guessed[key] {
		matches = matches[:1]
	} else if len(matches) > 1 && w.Rolls && !r.Ignored {
		inv.guessed[key] = true
	}
	for _, s := range matches {
		switch {
		case !w.Rolls:
			if last := len(s.FixedReaders) - 1; !r.Kubelet && (last < 0 || s.FixedReaders[last] != w) {
				s.FixedReaders = append(s.FixedReaders, w)
			}
		case r.Ignored:
			s.IgnoredBy = append(s.IgnoredBy, w)
		default:
			s.Reads = append(s.Reads, r)
		}
	}
	return r
}
