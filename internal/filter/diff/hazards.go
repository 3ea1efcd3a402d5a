package diff

import (
	"regexp"
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/refs"
)

func (r *Result) addHazards(roll Roll, was, now *workload) {
	add := func(message string) {
		r.Hazards = append(r.Hazards, Hazard{roll.Named, message})
		r.Warnings = append(r.Warnings, stream.Printable(roll.Workload)+" "+message)
	}
	const mixed = " its TLS Secret, and replicas on TLS cannot talk to replicas on plaintext; have them accept both first, or plan to stop them all"
	if had, has := was.servesTLS(now), now.servesTLS(was); now.Kind == "StatefulSet" && has && !had {
		add("gains" + mixed)
	} else if now.Kind == "StatefulSet" && had && !has {
		add("loses" + mixed)
	}
	if now.Get("spec", "updateStrategy", "type").Text() == "OnDelete" {
		add("updates OnDelete, so each pod keeps its old template until you delete it")
	}
}

// servesTLS reports whether the workload reads a certificate of its own. One
// side may know a Secret for TLS that the other sees only by name.
func (w *workload) servesTLS(other *workload) bool {
	for name, u := range w.uses {
		isTLS := holdsTLS(u.secret) || (other.uses[name] != nil && holdsTLS(other.uses[name].secret))
		for _, r := range u.reads {
			if slices.Contains(r.Keys, refs.TLSCert) || (isTLS && r.ReadsMoreThanCA()) {
				return true
			}
		}
	}
	return false
}

var tlsName = regexp.MustCompile(`\b(tls|ssl|crt|certs?|certificates?)\b`)

func holdsTLS(s *inventory.Secret) bool {
	isIssued := slices.ContainsFunc(s.Producers, func(p *inventory.Producer) bool { return inventory.IsCertificate(p.Object) })
	// Of a Secret that is not in the stream, the name is all that there is to go by.
	return s.Kind == refs.Secret && (isIssued || s.Content().Has(refs.TLSCert) || (!s.InStream() && tlsName.MatchString(s.Name)))
}
