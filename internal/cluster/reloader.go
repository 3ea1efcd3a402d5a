package cluster

import (
	"slices"
	"strings"
	"unique"

	"keyturn.dev/keyturn/internal/shared/refs"
	"keyturn.dev/keyturn/internal/shared/reloader"
)

// Reloader is what Reloader's annotations say of a workload.
type Reloader struct {
	Secrets, ConfigMaps reloader.Rule
	// PausePeriod is a Deployment's, as written. PausedAt is "" unless Reloader has it paused.
	PausePeriod, PausedAt string
	// RestartsInPlace marks a Rollout whose rollout-strategy is restart.
	RestartsInPlace bool
	// ClassesBy is the annotation that asks for a restart when a SecretProviderClass rotates, or "".
	ClassesBy string
	// Unknown has the keys in Reloader's domains that it does not read, separated by commas.
	Unknown string
}

// Rule returns the one for a kind.
func (r Reloader) Rule(kind refs.Kind) reloader.Rule {
	if kind == refs.ConfigMap {
		return r.ConfigMaps
	}
	return r.Secrets
}

// AskedBy returns an annotation that asks for a restart when a Secret or a ConfigMap changes, or "".
func (r Reloader) AskedBy() string {
	if r.Secrets.AskedBy != "" {
		return r.Secrets.AskedBy
	}
	return r.ConfigMaps.AskedBy
}

// Reloader returns the zero value for a workload that has none of Reloader's annotations.
func (w *Workload) Reloader() Reloader {
	if w.reloader == (unique.Handle[Reloader]{}) {
		return Reloader{}
	}
	return w.reloader.Value()
}

// readReloader keeps one value for all workloads that say the same, as most of a
// cluster's do. It keeps nothing for revisions and a CronJob's Jobs, whose
// annotations are only their owner's.
func (w *Workload) readReloader(annotations map[string]string, root, template refs.Unstructured) {
	if !w.Rollable && (w.Group != refs.Job.Group || w.Owner != "") {
		return
	}
	onTemplate := template.Get("metadata", "annotations")
	own := func(key string) (string, bool) { value, found := annotations[key]; return value, found }
	ofTemplate := func(key string) (string, bool) { return onTemplate.Get(key).Text(), onTemplate.Has(key) }
	r := Reloader{
		Secrets: reloader.SecretKeys.Rule(own, ofTemplate), ConfigMaps: reloader.ConfigMapKeys.Rule(own, ofTemplate),
		RestartsInPlace: w.GroupKind() == refs.Rollout && annotations[reloader.RolloutStrategy] == "restart",
		ClassesBy:       classesBy(reloader.ClassKeys.Rule(own, ofTemplate), template),
	}
	if w.GroupKind() == refs.Deployment {
		if r.PausePeriod = annotations[reloader.PausePeriod]; root.Get("spec", "paused").Text() == "true" {
			r.PausedAt = annotations[reloader.PausedAt]
		}
	}
	unknown := slices.Concat(unknownKeys(annotations), unknownKeys(onTemplate.Fields()))
	slices.Sort(unknown)
	if r.Unknown = strings.Join(slices.Compact(unknown), ","); r != (Reloader{}) {
		w.reloader = unique.Make(r)
	}
}

// classesBy counts the annotations for every kind only if the pods mount a class that is not excluded.
func classesBy(rule reloader.Rule, template refs.Unstructured) string {
	isCovered := func(volume refs.Unstructured) bool {
		class := volume.Get("csi", "volumeAttributes", "secretProviderClass").Text()
		return class != "" && !rule.Excludes(class)
	}
	if (rule.AskedBy == reloader.Auto || rule.AskedBy == reloader.Search) && !slices.ContainsFunc(template.Get("spec", "volumes").Items(), isCovered) {
		return ""
	}
	return rule.AskedBy
}

func unknownKeys[V any](annotations map[string]V) (keys []string) {
	for key := range annotations {
		if reloader.InDomain(key) && !reloader.IsKnown(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
