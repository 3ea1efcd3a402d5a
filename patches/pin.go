package patches

import (
	"cmp"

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
	var current, notCopied string
	var missing *stream.Node
	if d := p.DecisionFor(s); d != nil && d.Copy != "" {
		current, missing = d.Copy, withTLSMode(p, copyOf(d, p.Config))
		keepEndings(s.Object())
	} else if d != nil && d.Stamped {
		notCopied = d.Reason.Name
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
	return cmp.Or(markOriginal(s, marks.Current, current), markOriginal(s, marks.NotCopied, notCopied))
}

// markOriginal sets or removes an annotation, but leaves what SOPS has encrypted as it is.
func markOriginal(s *inventory.Secret, key, value string) error {
	for _, o := range s.Definitions {
		if value != "" || (o.Annotation(key) != "" && !s.Content().Encrypted) {
			if err := setOrRemove(o.AnnotationField(key), value, stream.String); err != nil {
				return err
			}
		}
	}
	return nil
}
