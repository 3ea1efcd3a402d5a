package inventory

import (
	"regexp"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
)

const (
	replicateTo = "replicator.v1.mittwald.de/replicate-to"
	// configSync holds a label selector, so an empty value means every namespace.
	configSync = "kubed.appscode.com/sync"
)

// reach says which namespaces a producer may write to. holder is the mapping that
// names the Secret. A stream does not show the labels of namespaces, so a selector
// is taken to match.
type reach func(producer *stream.Object, holder *stream.Field) namespaces

// namespaces are those that pass the test, and those that match one of the patterns.
type namespaces struct {
	test     func(namespace string) bool
	patterns []string
}

func everywhere(*stream.Object, *stream.Field) namespaces {
	return namespaces{test: func(string) bool { return true }}
}

// listedOrSelected is a ClusterExternalSecret's reach.
func listedOrSelected(o *stream.Object, _ *stream.Field) namespaces {
	spec, listed := o.Get("spec"), map[string]bool{}
	for _, name := range spec.Get("namespaces").Items() {
		listed[name.Text()] = true
	}
	selects := spec.Get("namespaceSelector").Exists() || len(spec.Get("namespaceSelectors").Items()) > 0
	return namespaces{test: func(namespace string) bool { return selects || len(listed) == 0 || listed[namespace] }}
}

// replicatedTo is the reach of kubernetes-replicator's list of names and regular expressions.
func replicatedTo(o *stream.Object, _ *stream.Field) namespaces {
	listed := map[string]bool{}
	var patterns []string
	for entry := range strings.SplitSeq(o.Annotation(replicateTo), ",") {
		if entry = strings.TrimSpace(entry); regexp.QuoteMeta(entry) == entry {
			listed[entry] = true
		} else {
			patterns = append(patterns, entry)
		}
	}
	return namespaces{func(namespace string) bool { return listed[namespace] }, patterns}
}

// generatedIn is the reach of a Kyverno rule, whose namespace is mostly a variable.
// What it clones under the same name is its source, and no target.
func generatedIn(_ *stream.Object, generate *stream.Field) namespaces {
	stated, clone := generate.Get("namespace").Text(), generate.Get("clone")
	home, keepsName := clone.Get("namespace").Text(), clone.Get("name").Text() == generate.Get("name").Text()
	isVariable := strings.Contains(stated, "{{")
	return namespaces{test: func(namespace string) bool {
		return (home != namespace || !keepsName) && (MaybeSame(stated, namespace) || isVariable)
	}}
}
