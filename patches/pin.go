package patches

import (
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// pin adds the copies and points readers at them. It also undoes whatever an
// earlier run pinned differently.
func pin(p *plan.Plan) error {
	for _, s := range p.Inventory.Secrets {
		if s.Object() == nil || s.CopyOf() != "" {
			continue
		}
		if err := pinSecret(p, s); err != nil {
			return err
		}
	}
	for _, w := range p.Inventory.Workloads {
		for _, r := range w.Reads {
			if name := p.NameFor(r); name != r.Field.Text() {
				if err := r.Field.Set(stream.String(name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func pinSecret(p *plan.Plan, s *inventory.Secret) error {
	var current string
	var missing *stream.Node
	if d := p.DecisionFor(s); d != nil && d.Copy != "" {
		current, missing = d.Copy, withTLSMode(p, copyOf(d, p.Config))
		keepEndings(s.Object())
	}
	for _, earlier := range s.Copies {
		for _, o := range earlier.Definitions {
			if missing != nil && o.Equal(missing) {
				missing = nil
			} else {
				o.Remove()
			}
		}
	}
	if missing != nil {
		s.Object().InsertAfter(missing)
	}
	for _, o := range s.Definitions {
		isMarked := o.Annotation(marks.Current) != ""
		if current != "" || (isMarked && !s.Content().Encrypted) {
			if err := setOrRemove(o.AnnotationField(marks.Current), current, stream.String); err != nil {
				return err
			}
		}
	}
	return nil
}
