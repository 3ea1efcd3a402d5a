package patches

import (
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// stampTLSMode marks every object, not the StatefulSets alone, because Helm goes
// on to the other objects when an update is refused.
func stampTLSMode(p *plan.Plan) error {
	if p.TLSMode == "" {
		return nil
	}
	// These are written whole, or removed.
	skipped := map[*stream.Object]bool{}
	for _, o := range p.Chain.Objects {
		skipped[o] = true
	}
	for _, s := range p.Inventory.Secrets {
		for _, o := range s.Definitions {
			skipped[o] = s.Original != nil
		}
	}
	for _, o := range p.Inventory.Objects {
		// Any edit would break the checksum of what SOPS has encrypted.
		if skipped[o] || !o.Get("metadata").Exists() || o.Get("sops").IsMapping() {
			continue
		}
		if err := o.AnnotationField(marks.TLSMode).Set(stream.Quoted(p.TLSMode)); err != nil {
			return err
		}
	}
	return nil
}

// withTLSMode returns an object that keyturn adds, with the stamp if there is one.
func withTLSMode(p *plan.Plan, object *stream.Node) *stream.Node {
	if p.TLSMode == "" {
		return object
	}
	return with(stream.Detached(object).Field, stream.Quoted(p.TLSMode), "metadata", "annotations", marks.TLSMode)
}

// with returns a copy of a mapping that has the value at the path.
func with(mapping *stream.Field, value *stream.Node, path ...string) *stream.Node {
	if len(path) == 0 {
		return value
	}
	changed := stream.With(path[0], with(mapping.Get(path[0]), value, path[1:]...))
	var entries []stream.Entry
	for key, field := range mapping.Entries() {
		entry := stream.With(key, field.Node())
		if key == changed.Key {
			entry, changed = changed, stream.Entry{}
		}
		entries = append(entries, entry)
	}
	return stream.Mapping(append(entries, changed)...)
}
