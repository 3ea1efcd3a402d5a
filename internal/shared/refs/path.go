package refs

import (
	"fmt"
	"strings"
)

// Value is a position in a Kubernetes object. The filter supplies fields of a
// YAML document, the cluster side supplies Unstructured values.
type Value[T any] interface {
	// Get follows mapping keys. A missing key gives a value that does not exist.
	Get(keys ...string) T
	// Has reports whether Get would find a value, at less cost where there is none.
	Has(key string) bool
	// Items returns the elements of a list, and nil for anything else.
	Items() []T
	// Text returns a scalar as text, and "" for anything else.
	Text() string
	// Exists reports whether the value is present and not null.
	Exists() bool
}

// Path leads to any number of values. Each step is a mapping key, or each.
type Path []string

// each is the step into every element of a list.
const each = "[]"

// ParsePath reads a path such as "spec.groups[].template".
func ParsePath(text string) (Path, error) {
	var path Path
	for part := range strings.SplitSeq(text, ".") {
		key, isList := strings.CutSuffix(part, each)
		if key == "" || strings.ContainsAny(key, "[]* \t\r\n") {
			return nil, fmt.Errorf("%q is not a path; write field names joined by dots, with [] after a list, as in spec.groups[].template", text)
		}
		path = append(path, key)
		if isList {
			path = append(path, each)
		}
	}
	return path, nil
}

// MustPath is ParsePath for the paths in tables.
func MustPath(text string) Path {
	path, err := ParsePath(text)
	if err != nil {
		panic(err)
	}
	return path
}

// String is the inverse of ParsePath.
func (p Path) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), "."+each, each)
}

// Select returns the values that exist at path below root.
func Select[T Value[T]](root T, path Path) []T {
	return appendSelected(nil, root, path)
}

func appendSelected[T Value[T]](found []T, at T, path Path) []T {
	switch {
	case !at.Exists():
		return found
	case len(path) == 0:
		return append(found, at)
	case path[0] != each && !at.Has(path[0]):
		return found
	case path[0] != each:
		return appendSelected(found, at.Get(path[:1]...), path[1:])
	}
	for _, item := range at.Items() {
		found = appendSelected(found, item, path[1:])
	}
	return found
}
