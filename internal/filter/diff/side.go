package diff

import (
	"cmp"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// side is one render as the cluster will see it.
type side struct {
	*plan.Plan
	// asIs means that the plan is not going to be applied.
	asIs      bool
	workloads map[workloadKey]*workload
}

type workloadKey struct {
	namespace, name string
	kind            refs.GroupKind
}

// workload is a workload's pod templates, with keyturn's part set apart.
type workload struct {
	*plan.Workload
	named Named
	// fields are the templates' own, as if no reference were pinned and no hash stamped.
	fields map[string]string
	// hashes has the hash annotations, by path.
	hashes map[string]string
	uses   map[marks.Name]*use
}

// use is how a workload reads one Secret.
type use struct {
	reads   []*inventory.Read
	reading copies.Reading
	// secret has the content that the pods get.
	secret *inventory.Secret
	// copies has the copy's name for each read that is pinned.
	copies []string
	// parts are its contributions to the hashes, by plan.Part.What.
	parts map[string]string
}

var hashAnnotations = []string{marks.TLSHash, marks.EncryptedHash}

// isFiltered reports whether keyturn has pinned or stamped anything in a stream.
func isFiltered(s *stream.Stream) bool {
	isHash := func(text string) bool { return slices.Contains(hashAnnotations, text) }
	return slices.ContainsFunc(s.Objects, func(o *stream.Object) bool {
		return o.Label(marks.Pinned) == "true" || o.AnyText(isHash)
	})
}

// follows reports whether anything has keyturn.dev/follow. People write that too,
// so it shows filtering only beside a render that lacks it.
func follows(s *stream.Stream) bool {
	return slices.ContainsFunc(s.Objects, func(o *stream.Object) bool { return o.Annotation(marks.Follow) != "" })
}

func load(s *stream.Stream, opts plan.Options, asIs bool) (*side, error) {
	if asIs {
		opts.Config.TLS.Enabled = new(false)
	}
	p, err := plan.Make(s, opts)
	if err != nil {
		return nil, err
	}
	loaded := &side{Plan: p, asIs: asIs, workloads: map[workloadKey]*workload{}}
	for _, w := range p.Workloads {
		described := loaded.describe(w)
		loaded.workloads[workloadKey{described.named.Namespace, w.Name, w.GroupKind}] = described
	}
	return loaded, nil
}

func (s *side) describe(planned *plan.Workload) *workload {
	w := &workload{
		Workload: planned, named: Named{planned.Title(), s.Inventory.NamespaceOf(planned.Object)},
		fields: map[string]string{}, hashes: map[string]string{}, uses: map[marks.Name]*use{},
	}
	for _, stamp := range planned.Stamps {
		maps.Copy(w.fields, storedFields(stamp.Field))
		for i, hash := range []string{stamp.TLSHash, stamp.EncryptedHash} {
			field := stamp.Annotations.Get(hashAnnotations[i])
			delete(w.fields, field.Path())
			if s.asIs {
				hash = field.Text()
			}
			if hash != "" {
				w.hashes[field.Path()] = hash
			}
		}
	}
	for _, r := range planned.Reads {
		if r.Pod != nil {
			w.fields[r.Field.Path()] = r.Secret.Source().Name
		}
		u := w.uses[r.Secret.Source()]
		if u == nil {
			u = &use{secret: r.Secret, parts: map[string]string{}}
			w.uses[r.Secret.Source()] = u
		}
		u.reads = append(u.reads, r)
		u.reading.Add(r.Use)
		if name := s.copyFor(r); name != "" {
			u.copies = append(u.copies, name)
			if s.asIs { // an overlay may have changed the source since
				u.secret = cmp.Or(s.Inventory.Lookup(inventory.ID{Kind: r.Secret.Kind, Namespace: r.Secret.Namespace, Name: name}), r.Secret)
			}
		}
	}
	for _, stamp := range planned.Stamps {
		for part, sum := range stamp.Parts {
			w.uses[part.Secret].parts[part.What] = sum
		}
	}
	return w
}

// copyFor returns the name of the copy that a read ends up at, or "".
func (s *side) copyFor(r *inventory.Read) string {
	if r.Secret.CopyOf() != "" {
		return r.Secret.Name
	}
	if s.asIs {
		return r.Copy
	}
	if d := s.DecisionFor(r.Secret); d != nil && s.NameFor(r) == d.Copy {
		return d.Copy
	}
	return ""
}
