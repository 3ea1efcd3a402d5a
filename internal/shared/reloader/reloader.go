// Package reloader reads the annotations of Stakater's Reloader as its release
// 1.4.21 does, oddities included: a workload must restart for the same changes
// whichever of the two programs reads them.
package reloader

import (
	"slices"
	"strconv"
	"strings"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// On a workload, or on its pod template.
const (
	Auto   = "reloader.stakater.com/auto"
	Search = "reloader.stakater.com/search"
)

// On a workload's own metadata.
const (
	RolloutStrategy = "reloader.stakater.com/rollout-strategy"
	PausePeriod     = "deployment.reloader.stakater.com/pause-period"
	// PausedAt is Reloader's note that spec.paused is its own doing.
	PausedAt = "deployment.reloader.stakater.com/paused-at"
)

// On a Secret or a ConfigMap.
const (
	Match  = "reloader.stakater.com/match"
	Ignore = "reloader.stakater.com/ignore"
)

// lastReloadedFrom is how Reloader restarts pods under --reload-strategy=annotations.
const lastReloadedFrom = "reloader.stakater.com/last-reloaded-from"

// Keys are the annotations for one kind of object.
type Keys struct{ Auto, List, Exclude string }

// The Keys of each kind. A class is a SecretProviderClass of the Secrets Store CSI driver.
var (
	SecretKeys    = Keys{"secret.reloader.stakater.com/auto", "secret.reloader.stakater.com/reload", "secrets.exclude.reloader.stakater.com/reload"}
	ConfigMapKeys = Keys{"configmap.reloader.stakater.com/auto", "configmap.reloader.stakater.com/reload", "configmaps.exclude.reloader.stakater.com/reload"}
	ClassKeys     = Keys{
		"secretproviderclass.reloader.stakater.com/auto", "secretproviderclass.reloader.stakater.com/reload", "secretproviderclasses.exclude.reloader.stakater.com/reload",
	}
)

// KeysFor returns SecretKeys or ConfigMapKeys.
func KeysFor(kind refs.Kind) Keys {
	if kind == refs.ConfigMap {
		return ConfigMapKeys
	}
	return SecretKeys
}

// InDomain reports whether an annotation is in one of Reloader's domains.
func InDomain(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return domain == "reloader.stakater.com" || strings.HasSuffix(domain, ".reloader.stakater.com")
}

// IsKnown reports whether Reloader reads or writes an annotation.
func IsKnown(key string) bool {
	return slices.Contains([]string{Auto, Search, RolloutStrategy, PausePeriod, PausedAt, Match, Ignore, lastReloadedFrom}, key) ||
		slices.ContainsFunc([]Keys{SecretKeys, ConfigMapKeys, ClassKeys}, func(k Keys) bool { return key == k.Auto || key == k.List || key == k.Exclude })
}

// Lookup returns an annotation, and whether it is there at all.
type Lookup func(key string) (value string, found bool)

// Rule is what a workload's annotations say of one kind of object.
type Rule struct {
	// AskedBy is the most specific of the annotations that ask for restarts, or "".
	AskedBy string
	// Auto covers all that the pods read, and Search those of them that have Match.
	Auto, Search bool
	// Declines means that an auto annotation is there and none is true, which
	// keeps the workload out of Reloader's --auto-reload-all.
	Declines bool
	// List and Exclude are as written.
	List, Exclude string
}

// Rule reads the annotations of a workload and of its pod template. The template's
// count only if the workload has none of the four that ask, even one that is empty
// or false. An exclude list counts only on the workload.
func (k Keys) Rule(own, template Lookup) Rule {
	source := template
	if slices.ContainsFunc([]string{Auto, Search, k.Auto, k.List}, func(key string) bool { _, found := own(key); return found }) {
		source = own
	}
	value := func(key string) string { text, _ := source(key); return text }
	isOn := func(key string) bool { on, _ := strconv.ParseBool(value(key)); return on }
	r := Rule{Auto: isOn(Auto) || isOn(k.Auto), Search: value(Search) == "true", List: value(k.List)}
	r.Declines = !r.Auto && value(Auto)+value(k.Auto) != ""
	r.Exclude, _ = own(k.Exclude)
	switch {
	case strings.Trim(r.List, ", \t\n") != "":
		r.AskedBy = k.List
	case isOn(k.Auto):
		r.AskedBy = k.Auto
	case r.Auto:
		r.AskedBy = Auto
	case r.Search:
		r.AskedBy = Search
	}
	return r
}

// Covers reports whether the rule asks for a restart when an object that the pods
// read changes, were it not for Excludes and Marks.Ignore. list is the rule's, parsed.
func (r Rule) Covers(list List, name string, marks Marks) bool {
	return r.Auto || r.Search && marks.Match || list.Matches(name)
}

// Excludes reports whether the exclude list has a name. It takes no patterns.
func (r Rule) Excludes(name string) bool {
	for entry := range strings.SplitSeq(r.Exclude, ",") {
		if name != "" && strings.TrimSpace(entry) == name {
			return true
		}
	}
	return false
}

// Marks are the annotations of a Secret or a ConfigMap.
type Marks struct{ Match, Ignore bool }

// MarksOf reads them. Unlike auto, they are on only if they are exactly "true".
func MarksOf(annotation func(key string) string) Marks {
	return Marks{Match: annotation(Match) == "true", Ignore: annotation(Ignore) == "true"}
}
