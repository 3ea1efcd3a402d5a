package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// restarters are the other controllers that restart workloads. Each covers a
// Secret only where the stream proves it: a second restart costs less than a
// certificate that expires unnoticed.
var restarters = []struct {
	tool   string
	covers func(*Workload, *Secret) bool
}{
	{vaultOp, throughProducers(vaultOp, vaultRestarts)},
	{"Reloader", reloaderRestarts},
	{"Wave", waveRestarts},
	{infisical, throughProducers(infisical, infisicalRestarts)},
	{doppler, throughProducers(doppler, dopplerRestarts)},
	{onePassword, throughProducers(onePassword, onePasswordRestarts)},
}

// Restarter names another controller that restarts the workload when the Secret
// changes, or returns "".
func (w *Workload) Restarter(s *Secret) string {
	for _, r := range restarters {
		if r.covers(w, s) {
			return r.tool
		}
	}
	return ""
}

// CanFollow reports whether the cluster side is the one to roll the workload for the Secret.
func (w *Workload) CanFollow(s *Secret) bool {
	return w.Followed && s.Local().IsListable() && w.Restarter(s) == ""
}

func (w *Workload) isOneOfApps() bool {
	return w.GroupKind == refs.Deployment || w.GroupKind == refs.StatefulSet || w.GroupKind == refs.DaemonSet
}

func isTrue(text string) bool {
	on, _ := strconv.ParseBool(text)
	return on
}

// The places in a pod spec that some restarters overlook.
func inInitContainer(r *Read) bool { return strings.Contains(r.Field.Path(), ".initContainers[") }
func inProjection(r *Read) bool    { return strings.Contains(r.Field.Path(), ".projected.") }

// readsOutside reports whether a container reads the Secret in a place other than those.
func (w *Workload) readsOutside(s *Secret, places ...func(*Read) bool) bool {
	return slices.ContainsFunc(w.ReadsOf(s), func(r *Read) bool {
		return r.Pod != nil && !r.Kubelet && !slices.ContainsFunc(places, func(isIn func(*Read) bool) bool { return isIn(r) })
	})
}

// waveRestarts knows that Wave hashes only the keys that it sees read, and does
// not look at init containers.
func waveRestarts(w *Workload, s *Secret) bool {
	if !w.isOneOfApps() || w.Annotation("wave.pusher.com/update-on-config-change") != "true" {
		return false
	}
	extra := strings.Split(w.Annotation("wave.pusher.com/extra-"+strings.ToLower(string(s.Kind))+"s"), ",")
	if slices.Contains(extra, s.Name) || slices.Contains(extra, s.Namespace+"/"+s.Name) {
		return true
	}
	var seen, unseen copies.Reading
	for _, r := range w.ReadsOf(s) {
		if r.Pod == nil || inInitContainer(r) {
			unseen.Add(r.Use)
		} else {
			seen.Add(r.Use)
		}
	}
	return seen.All || (seen.Keys != nil && !unseen.All && !slices.ContainsFunc(unseen.Keys, func(key string) bool { return !seen.Reads(key) }))
}

// throughProducers makes the test for an operator that restarts workloads only
// after its own writes. It covers a Secret if nothing else writes that.
func throughProducers(tool string, restarts func(*Workload, *Producer) bool) func(*Workload, *Secret) bool {
	return func(w *Workload, s *Secret) bool {
		return s.Producers != nil && !slices.ContainsFunc(s.Producers, func(p *Producer) bool { return p.Tool != tool || !restarts(w, p) })
	}
}

func vaultRestarts(w *Workload, p *Producer) bool {
	spec := p.Get("spec")
	// Without the HMAC it cannot tell that a static secret changed.
	if hmac := spec.Get("hmacSecretData"); hmac.Exists() && !refs.IsTrue(hmac.Text()) {
		return false
	}
	kind := w.Kind
	if w.GroupKind == refs.Rollout {
		kind = "argo.Rollout"
	} else if !w.isOneOfApps() {
		return false
	}
	for _, target := range spec.Get("rolloutRestartTargets").Items() {
		// kustomize does not rename these, so only the final name counts.
		if target.Get("kind").Text() == kind && target.Get("name").Text() == w.Name {
			return true
		}
	}
	return false
}

func infisicalRestarts(w *Workload, p *Producer) bool {
	switch {
	case !w.isOneOfApps() || w.Annotation("secrets.infisical.com/auto-reload") != "true":
		return false
	case p.Kind == "InfisicalStaticSecret":
		return w.readsOutside(p.Secret, inProjection)
	}
	return p.Secret.Kind == refs.Secret && w.readsOutside(p.Secret, inProjection, inInitContainer)
}

func dopplerRestarts(w *Workload, p *Producer) bool {
	return w.GroupKind == refs.Deployment && w.Annotation("secrets.doppler.com/reload") == "true" &&
		w.readsOutside(p.Secret, inProjection, inInitContainer)
}

func onePasswordRestarts(w *Workload, p *Producer) bool {
	const autoRestart = "operator.1password.io/auto-restart"
	return w.GroupKind == refs.Deployment && isTrue(strings.ToLower(cmp.Or(p.Annotation(autoRestart), w.Annotation(autoRestart))))
}
