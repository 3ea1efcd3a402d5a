package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Decision is what happens to one Secret or ConfigMap.
type Decision struct {
	*inventory.Secret
	// Copy is the name of its copy, or "" if it is left alone.
	Copy string
	// Reason is why it is left alone, or nil.
	Reason *Reason
	// Stamped means that its readers get a hash of its content, in place of a copy.
	Stamped bool
	// Forced means that it says keyturn.dev/pin: "true".
	Forced bool
	// Readers are the workloads that it matters to, each once.
	Readers []*inventory.Workload

	// why words the Reason for this case, and advice replaces the Reason's own if set.
	why, advice string
	// quiet means that there is nothing to mend in this case, so the Reason does not warn.
	quiet bool
	// varies means that a second render gave it other content.
	varies bool
}

// Explanation says in a sentence why the Secret is left alone, and how to change that.
func (d *Decision) Explanation() string {
	if d.Reason == nil {
		return ""
	}
	why := d.why
	if d.Stamped {
		why += "; its readers roll by a hash of its content"
	}
	return stream.Printable(why + "; " + cmp.Or(d.advice, d.Reason.Advice))
}

// counts reports whether a read is one that pinning would point at the copy.
func (d *Decision) counts(r *inventory.Read) bool {
	return r.Workload.Rolls && !r.Ignored && (!r.Kubelet || d.Forced)
}

// DecisionFor returns nil for what the plan has nothing to say about, such as a
// ConfigMap when those are not pinned.
func (p *Plan) DecisionFor(s *inventory.Secret) *Decision { return p.decisions[s] }

// NameFor returns the name that a reference holds in the output.
func (p *Plan) NameFor(r *inventory.Read) string {
	d := p.decisions[r.Secret]
	switch {
	case d != nil && d.Copy != "" && (d.counts(r) || (!r.Workload.Rolls && r.Copy == d.Copy)):
		return d.Copy
	case r.Copy != "":
		return r.Secret.Name
	}
	return r.Field.Text()
}

func (p *Plan) decide(second *inventory.Inventory) error {
	for _, s := range p.Inventory.Secrets {
		pin, err := pinOf(s)
		if err != nil {
			return err
		}
		d := &Decision{Secret: s, Forced: pin == "true"}
		for _, r := range s.Reads {
			// A workload's reads are next to each other.
			if d.counts(r) && (d.Readers == nil || d.Readers[len(d.Readers)-1] != r.Workload) {
				d.Readers = append(d.Readers, r.Workload)
			}
		}
		inScope := s.Kind == refs.Secret || *p.Config.ConfigMaps || d.Forced || s.Annotation(marks.CAFrom) != ""
		if s.Original != nil || !inScope || (!s.InStream() && d.Readers == nil && s.IgnoredBy == nil) {
			continue
		}
		d.varies = second != nil && !sameContent(s, second.Lookup(s.ID))
		if err := p.settle(facts{Decision: d, plan: p, optedOut: pin == "false"}); err != nil {
			return err
		}
		p.decisions[s] = d
		p.Decisions = append(p.Decisions, d)
	}
	p.fitRecord()
	return nil
}

func (p *Plan) settle(f facts) error {
	reason, why := firstReason(&f, nil)
	// What is bad input under one Helm is so under all.
	if reason == nil || reason == oldHelm {
		if err := p.checkContent(f.Content()); err != nil {
			return err
		}
	}
	if reason == nil {
		return p.pin(f.Decision)
	}
	f.Stamped = reason.Stamps && isStampable(f)
	p.leave(f.Decision, reason, why)
	return nil
}

func (p *Plan) leave(d *Decision, reason *Reason, why string) {
	d.Copy, d.Reason, d.why = "", reason, why
	if reason.Follows {
		d.advice = strings.Replace(cmp.Or(d.advice, reason.Advice), toFollow, d.adviceToFollow(), 1)
	}
	if reason.Warns && !d.quiet {
		p.warnOf(d)
	}
}

func sameContent(s, other *inventory.Secret) bool {
	return other != nil && other.Content().Type == s.Content().Type && maps.Equal(other.Content().Data, s.Content().Data)
}

// pinOf returns "true", "false" or "". Among duplicates, "false" wins.
func pinOf(s *inventory.Secret) (string, error) {
	objects := s.Definitions
	if objects == nil {
		objects = s.Hooks
	}
	pin := ""
	for _, o := range objects {
		value := strings.ToLower(o.Annotation(marks.Pin))
		if !slices.Contains([]string{"", "true", "false"}, value) {
			return "", o.AnnotationField(marks.Pin).Errorf(`%s is %q; set it to "true" or "false"`, marks.Pin, o.Annotation(marks.Pin))
		}
		if value != "" && pin != "false" {
			pin = value
		}
	}
	return pin, nil
}

func (p *Plan) checkContent(content *inventory.Content) error {
	if content.Fault != nil {
		return content.Fault
	}
	if f := content.Unquoted; f != nil {
		p.warnAt(f, "Kubernetes reads the key %s or its value as a number or a boolean, not as text; put quotes around both", content.ShowKey(f.Key()))
	}
	return nil
}

func (p *Plan) pin(d *Decision) error {
	d.Copy = d.Content().CopyName(p.hashKey)
	id := d.ID
	id.Name = d.Copy
	if other := p.Inventory.Lookup(id); other != nil && other.Object() != nil && other.Original != d.Secret {
		return other.Object().Errorf("the copy of %q needs this name; remove this object, or leave the original alone with --exclude %s", d.Name, stream.Printable(d.Name))
	}
	return nil
}

func (p *Plan) warnOf(d *Decision) {
	place := stream.Place{Kind: string(d.Kind), Name: d.Name}
	if o := d.Object(); o != nil {
		place = o.Place()
	}
	p.Warnings = append(p.Warnings, fmt.Sprintf("%s: left alone (%s): %s", place, d.Reason.Name, d.Explanation()))
}
