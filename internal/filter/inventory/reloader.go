package inventory

import (
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
	"keyturn.dev/keyturn/internal/shared/reloader"
)

func (w *Workload) reloaderRule(kind refs.Kind) reloader.Rule {
	return reloader.KeysFor(kind).Rule(w.LookupAnnotation, func(key string) (string, bool) {
		if len(w.Pods) == 0 {
			return "", false
		}
		annotation := w.Pods[0].Annotations.Get(key)
		return annotation.Text(), annotation.Exists()
	})
}

// reloaderClaims has only Reloader's side.
func (w *Workload) reloaderClaims(s *Secret) reloader.Claims {
	rule, own := w.reloaderRule(s.Kind), reloader.MarksOf(s.liveAnnotation)
	return reloader.Claims{Covered: rule.Covers(reloader.ParseList(rule.List), s.Name, own), Excluded: rule.Excludes(s.Name), Ignored: own.Ignore}
}

func reloaderRestarts(w *Workload, s *Secret) bool {
	// It restarts an Argo Rollout only if it was started with a flag for that.
	if w.ObeysReloader || !w.isOneOfApps() && w.Kind != "CronJob" {
		return false
	}
	claims := w.reloaderClaims(s)
	return claims.Covered && !claims.IsExempt()
}

// ReloaderExemption returns the annotation that tells Reloader not to restart the
// workload for the Secret, or "".
func (w *Workload) ReloaderExemption(s *Secret) string {
	switch rule := w.reloaderRule(s.Kind); {
	case rule.Excludes(s.Name), w.ObeysReloader && rule.Excludes(s.FirstName):
		return reloader.KeysFor(s.Kind).Exclude
	case reloader.MarksOf(s.liveAnnotation).Ignore:
		return reloader.Ignore
	}
	return ""
}

// isExempt reports whether Reloader's annotations stand for an entry in keyturn.dev/ignore.
func (w *Workload) isExempt(r *Read) bool {
	s := r.Secret
	if !w.ObeysReloader || w.ReloaderExemption(s) == "" {
		return false
	}
	claims := w.reloaderClaims(s)
	claims.Excluded = w.ReloaderExemption(s) != reloader.Ignore
	claims.Ignored = claims.Ignored && !r.Unsure && !strings.EqualFold(s.Annotation(marks.Pin), "true")
	livePin, _ := marks.ParseNameList(w.Annotation(marks.LivePin)) // The cluster side reports a bad entry.
	claims.Followed, claims.LivePinned = w.Follow.Lists(s.Local()), slices.Contains(livePin.Names, s.Local())
	return claims.IsExempt()
}

// exemptProduced looks at the reads again, now that it is known which annotations
// the producers give to their Secrets.
func (inv *Inventory) exemptProduced() {
	for _, s := range inv.Secrets {
		if s.Producers == nil {
			continue
		}
		s.Reads = slices.DeleteFunc(s.Reads, func(r *Read) bool {
			if r.Secret != s || !r.Workload.isExempt(r) {
				return false
			}
			r.Ignored, s.IgnoredBy = true, append(s.IgnoredBy, r.Workload)
			return true
		})
	}
}

// AsksForReloads reports whether Reloader's annotations have the cluster side follow the workload.
func (w *Workload) AsksForReloads() bool {
	return w.ObeysReloader && w.Followed && slices.ContainsFunc(refs.Kinds, func(kind refs.Kind) bool { return w.reloaderRule(kind).AskedBy != "" })
}

// IsReloadedFor reports whether they have it rolled for a Secret that it reads.
func (w *Workload) IsReloadedFor(s *Secret) bool {
	return w.AsksForReloads() && w.reloaderClaims(s).Covered && slices.ContainsFunc(w.ReadsOf(s), func(r *Read) bool { return !r.Ignored })
}

// Ignores reports whether the workload's own keyturn.dev/ignore covers the Secret.
func (w *Workload) Ignores(s *Secret) bool {
	return w.Ignore.Has(s.Local()) || w.Ignore.Has(marks.Name{Kind: s.Kind, Name: s.FirstName})
}
