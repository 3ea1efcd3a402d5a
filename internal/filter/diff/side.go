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
	asIs bool
	// unkeyed means that its names and hashes are taken as they would be without their key.
	unkeyed      bool
	unkeyedNames map[*inventory.Secret]string
	workloads    map[workloadKey]*workload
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

var hashAnnotations = []string{marks.TLSHash, marks.EncryptedHash, marks.ContentHash}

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

// load plans for a render. other is the one that it is compared with, if that is loaded.
func load(s *stream.Stream, opts plan.Options, asIs bool, other *side) (*side, error) {
	if asIs {
		opts.Config.TLS.Enabled = new(false)
	}
	p, err := plan.Make(s, opts)
	if err != nil {
		return nil, err
	}
	loaded := &side{Plan: p, asIs: asIs, unkeyedNames: map[*inventory.Secret]string{}, workloads: map[workloadKey]*workload{}}
	// The filter will be given the key that diff was not, so that is no difference.
	loaded.unkeyed = asIs && other != nil && !other.asIs && other.LacksKeyChoice() && wasKeyed(p)
	for _, w := range p.Workloads {
		described := loaded.describe(w)
		loaded.workloads[workloadKey{described.named.Namespace, w.Name, w.GroupKind}] = described
	}
	return loaded, nil
}

// wasKeyed reports whether a plan without a key gives other hashes than its input has.
func wasKeyed(p *plan.Plan) bool {
	for _, d := range p.Decisions {
		if d.Copy != "" && d.Copies != nil && d.Copies[0].Name != d.Copy {
			return true
		}
	}
	return slices.ContainsFunc(p.Workloads, func(w *plan.Workload) bool {
		return slices.ContainsFunc(w.Stamps, func(s plan.Stamp) bool {
			had := s.Annotations.Get(marks.ContentHash).Text()
			return had != "" && s.ContentHash != "" && had != s.ContentHash
		})
	})
}

func (s *side) describe(planned *plan.Workload) *workload {
	w := &workload{
		Workload: planned, named: Named{planned.Title(), s.Inventory.NamespaceOf(planned.Object)},
		fields: map[string]string{}, hashes: map[string]string{}, uses: map[marks.Name]*use{},
	}
	for _, stamp := range planned.Stamps {
		maps.Copy(w.fields, storedFields(stamp.Field))
		for _, hash := range stamp.Hashes() {
			field := stamp.Annotations.Get(hash.Annotation)
			delete(w.fields, field.Path())
			if s.asIs && (!s.unkeyed || hash.Value == "" || field.Text() == "") {
				hash.Value = field.Text()
			}
			if hash.Value != "" {
				w.hashes[field.Path()] = hash.Value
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
			if s.asIs { // an overlay may have changed the source since
				u.secret = cmp.Or(s.Inventory.Lookup(inventory.ID{Kind: r.Secret.Kind, Namespace: r.Secret.Namespace, Name: name}), r.Secret)
			}
			if s.unkeyed && r.Secret.CopyOf() == "" {
				name = s.unkeyedName(u.secret)
			}
			u.copies = append(u.copies, name)
		}
	}
	for _, stamp := range planned.Stamps {
		for part, sum := range stamp.Parts {
			// A render that is taken as it is may be from before its readers were stamped.
			if part.What != plan.Whole || !s.asIs || stamp.Annotations.Get(marks.ContentHash).Exists() {
				w.uses[part.Secret].parts[part.What] = sum
			}
		}
	}
	return w
}

// unkeyedName returns the name that a copy would have had without a key.
func (s *side) unkeyedName(made *inventory.Secret) string {
	if s.unkeyedNames[made] == "" {
		content := made.Content().Content
		content.Name = made.Source().Name
		s.unkeyedNames[made] = content.CopyName(nil)
	}
	return s.unkeyedNames[made]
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
