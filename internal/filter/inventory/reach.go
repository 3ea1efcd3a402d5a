package inventory

import (
	"regexp"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
)

const (
	replicateTo = "replicator.v1.mittwald.de/replicate-to"
	// configSync holds a label selector, so an empty value means every namespace.
	configSync = "kubed.appscode.com/sync"
)

// reach returns a test for the namespaces that a producer may write to. holder is
// the mapping that names the Secret. A stream does not show the labels of
// namespaces, so a selector is taken to match.
type reach func(producer *stream.Object, holder *stream.Field) func(namespace string) bool

func everywhere(*stream.Object, *stream.Field) func(string) bool {
	return func(string) bool { return true }
}

// listedOrSelected is a ClusterExternalSecret's reach.
func listedOrSelected(o *stream.Object, _ *stream.Field) func(string) bool {
	spec := o.Get("spec")
	listed := spec.Get("namespaces").Items()
	selects := spec.Get("namespaceSelector").Exists() || len(spec.Get("namespaceSelectors").Items()) > 0
	return func(namespace string) bool {
		return selects || listed == nil || slices.ContainsFunc(listed, func(f *stream.Field) bool { return f.Text() == namespace })
	}
}

// replicatedTo is the reach of kubernetes-replicator's list of patterns.
func replicatedTo(o *stream.Object, _ *stream.Field) func(string) bool {
	return matchesAny(o.Annotation(replicateTo))
}

// generatedIn is the reach of a Kyverno rule, whose namespace is mostly a variable.
// What it clones under the same name is its source, and no target.
func generatedIn(_ *stream.Object, generate *stream.Field) func(string) bool {
	stated, clone := generate.Get("namespace").Text(), generate.Get("clone")
	return func(namespace string) bool {
		isSource := clone.Get("namespace").Text() == namespace && clone.Get("name").Text() == generate.Get("name").Text()
		return !isSource && (MaybeSame(stated, namespace) || strings.Contains(stated, "{{"))
	}
}

// matchesAny returns a test against regular expressions that are separated by
// commas. Each must match a whole name, and one that does not compile matches none.
func matchesAny(list string) func(string) bool {
	var patterns []*regexp.Regexp
	for entry := range strings.SplitSeq(list, ",") {
		if pattern, err := regexp.Compile("^" + strings.TrimSpace(entry) + "$"); err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
	}
}
