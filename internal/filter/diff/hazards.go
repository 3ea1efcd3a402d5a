package diff

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
)

func (r *Result) addHazard(to Named, message string) {
	r.Hazards = append(r.Hazards, Hazard{to, message})
	r.Warnings = append(r.Warnings, stream.Printable(to.Workload)+" "+message)
}

func (r *Result) addHazards(roll Roll, was, now *workload) {
	add := func(message string) { r.addHazard(roll.Named, message) }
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
		isTLS := other.uses[name] != nil && other.uses[name].secret.HoldsTLS()
		if slices.ContainsFunc(u.reads, func(r *inventory.Read) bool { return r.ServesTLS() || isTLS && r.ReadsMoreThanCA() }) {
			return true
		}
	}
	return false
}
