package inventory

import (
	"slices"
	"strconv"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
)

// SyncWave is the annotation by which Argo CD orders a sync. A wave starts only
// once the one before it is healthy.
const SyncWave = "argocd.argoproj.io/sync-wave"

const (
	helmHook       = "helm.sh/hook"
	helmHookWeight = "helm.sh/hook-weight"
	argoHook       = "argocd.argoproj.io/hook"
)

// Wave returns the sync wave of an object. Where it states none that is a
// number, Argo CD takes Helm's hook weight, and then 0.
func Wave(o *stream.Object) int {
	for _, key := range []string{SyncWave, helmHookWeight} {
		if text := o.Annotation(key); text != "" {
			if wave, err := strconv.Atoi(text); err == nil {
				return wave
			}
		}
	}
	return 0
}

// WaveText returns the value of SyncWave for a wave: "" for the default one.
func WaveText(wave int) string {
	if wave == 0 {
		return ""
	}
	return strconv.Itoa(wave)
}

// IsHook reports whether Helm or Argo CD runs the object as a hook.
func IsHook(o *stream.Object) bool {
	return o.Annotation(helmHook) != "" || o.Annotation(argoHook) != ""
}

// IsInWaves reports whether Argo CD applies the object in the same phase as
// those that are not hooks.
func IsInWaves(o *stream.Object) bool { return !IsHook(o) || hasHook(o, argoHook, "Sync") }

// EarlyHook returns the kind of hook that runs the object before anything else
// of a new release exists, or "".
func EarlyHook(o *stream.Object) string {
	switch {
	case hasHook(o, helmHook, "pre-install"):
		return "pre-install"
	case hasHook(o, argoHook, "PreSync"):
		return "PreSync"
	}
	return ""
}

func hasHook(o *stream.Object, key, hook string) bool {
	return slices.ContainsFunc(strings.Split(o.Annotation(key), ","), func(entry string) bool {
		return strings.EqualFold(strings.TrimSpace(entry), hook)
	})
}
