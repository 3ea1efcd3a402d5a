package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
)

// kustomize runs a function after it has renamed objects, but before it has
// fixed the references to them. These annotations hold what it did.
const (
	previousNames = "internal.config.kubernetes.io/previousNames"
	prefixes      = "internal.config.kubernetes.io/prefixes"
	suffixes      = "internal.config.kubernetes.io/suffixes"
	needsHash     = "internal.config.kubernetes.io/needsHashSuffix"
)

// isLocalConfig reports whether kustomize will leave the object out of its output.
func isLocalConfig(o *stream.Object) bool {
	value := o.Annotation("config.kubernetes.io/local-config")
	return value != "" && value != "false"
}

// WillBeHashed reports whether kustomize is about to add a hash of its own to the name.
func (inv *Inventory) WillBeHashed(s *Secret) bool {
	return inv.Function && s.Annotation(needsHash) == "enabled"
}

// WasNamed reports whether kustomize has renamed the object from name.
func (inv *Inventory) WasNamed(o *stream.Object, name string) bool {
	return inv.Function && slices.Contains(listIn(o, previousNames), name)
}

type formerName struct{ kind, name string }

// renames finds objects by a name that they once had. It is nil outside kustomize.
type renames map[formerName]*namesakes

// namesakes are the objects that once had one name.
type namesakes struct {
	byNamespace map[string][]*stream.Object
	// names has the names that they have now.
	names map[string]bool
}

func findRenames(objects []*stream.Object) renames {
	found := renames{}
	for _, o := range objects {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(listIn(o, previousNames)))) {
			key, namespace := formerName{o.Kind, name}, cmp.Or(o.Namespace, "default")
			if found[key] == nil {
				found[key] = &namesakes{map[string][]*stream.Object{}, map[string]bool{}}
			}
			found[key].byNamespace[namespace] = append(found[key].byNamespace[namespace], o)
			found[key].names[o.Name] = true
		}
	}
	return found
}

// current returns the name that kustomize will put in a reference. Where several
// objects once had the name, it picks the one that went through the same overlays
// as the referrer, first loosely and then strictly.
func (r renames) current(kind, name string, referrer *stream.Object) string {
	former := r[formerName{kind, name}]
	if former == nil {
		return name
	}
	candidates := slices.Clone(former.byNamespace[cmp.Or(referrer.Namespace, "default")])
	for _, loosely := range []bool{true, false} {
		if len(candidates) > 1 {
			candidates = slices.DeleteFunc(candidates, func(o *stream.Object) bool {
				return !sameOverlays(o, referrer, prefixes, loosely) || !sameOverlays(o, referrer, suffixes, loosely)
			})
		}
	}
	if len(candidates) != 1 {
		return name
	}
	return candidates[0].Name
}

// possible returns every name that a reference may end up holding.
func (r renames) possible(kind, name string) []string {
	names := []string{name}
	if former := r[formerName{kind, name}]; former != nil {
		names = slices.AppendSeq(names, maps.Keys(former.names))
	}
	return names
}

// sameOverlays reports whether two objects' outermost affixes agree.
func sameOverlays(a, b *stream.Object, annotation string, loosely bool) bool {
	as, bs := listIn(a, annotation), listIn(b, annotation)
	shared := min(len(as), len(bs))
	if shared == 0 {
		return loosely || len(as) == len(bs)
	}
	return slices.Equal(as[len(as)-shared:], bs[len(bs)-shared:])
}

func listIn(o *stream.Object, annotation string) []string {
	if value := o.Annotation(annotation); value != "" {
		return strings.Split(value, ",")
	}
	return nil
}
