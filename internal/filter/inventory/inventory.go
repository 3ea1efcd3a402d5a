// Package inventory gathers the facts about a stream: its Secrets and ConfigMaps,
// who reads them, and what else writes them. It decides nothing.
//
// It sees through an earlier run of keyturn: a reference to a copy whose source
// is in the stream counts as a reference to that source.
package inventory

import (
	"cmp"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// ID identifies a Secret or a ConfigMap. Namespace is "" if it is not known.
type ID struct {
	Kind            refs.Kind
	Namespace, Name string
}

// Local returns the name by which a workload's annotations know it.
func (id ID) Local() marks.Name { return marks.Name{Kind: id.Kind, Name: id.Name} }

// Secret is a Secret or a ConfigMap that the stream defines, reads or produces.
type Secret struct {
	ID
	// Definitions are the objects that define it, and Hooks those that are hooks.
	Definitions, Hooks []*stream.Object
	// Reads are the references to it from workloads that can roll and do not ignore it.
	Reads []*Read
	// IgnoredBy lists the workloads that read it and say that they reload it themselves.
	IgnoredBy []*Workload
	// FixedReaders lists the Jobs, hooks and others that read it and cannot roll.
	FixedReaders []*Workload
	Producers    []*Producer
	// Unsure means that it matches a producer by name, but only one
	// of the two has a known namespace.
	Unsure bool
	// Original is set on a copy from an earlier run whose source is in the stream.
	Original *Secret
	// Copies is the inverse of Original.
	Copies []*Secret

	// FirstName is the name in the file that defines it, before kustomize renamed it.
	FirstName string

	fromKustomize bool
	content       *Content
	// liveAnnotations has the answers of liveAnnotation since the last producer was added.
	liveAnnotations map[string]string
}

// Object returns the definition that takes effect, or nil.
func (s *Secret) Object() *stream.Object {
	if len(s.Definitions) == 0 {
		return nil
	}
	return s.Definitions[len(s.Definitions)-1]
}

// InStream reports whether the stream defines it, if only as a hook.
func (s *Secret) InStream() bool { return len(s.Definitions)+len(s.Hooks) > 0 }

// Source returns the name of what it is a copy of, else its own.
func (s *Secret) Source() marks.Name {
	return marks.Name{Kind: s.Kind, Name: cmp.Or(s.CopyOf(), s.Name)}
}

// Annotation returns an annotation of the definition that takes effect, or "".
func (s *Secret) Annotation(key string) string {
	if o := s.Object(); o != nil {
		return o.Annotation(key)
	}
	return ""
}

// CopyOf returns the name of its source if it is one of keyturn's copies, else "".
func (s *Secret) CopyOf() string {
	if o := s.Object(); o != nil && o.Label(marks.Pinned) == "true" {
		return o.Annotation(marks.Source)
	}
	return ""
}

// Inventory is what a stream holds.
type Inventory struct {
	Objects []*stream.Object
	// Secrets has those that are defined, in stream order, then the rest.
	Secrets   []*Secret
	Workloads []*Workload
	Producers []*Producer
	// Function means that kustomize sent the stream.
	Function bool

	config config.Config
	byID   map[ID]*Secret
	byName map[marks.Name][]*Secret // without those that are only read
	// guessed has the references with no namespace that several Secrets may match.
	guessed map[guess]bool
	renamed renames
	rights  *rights
}

// Gather takes the inventory of objects.
func Gather(objects []*stream.Object, function bool, c config.Config) (*Inventory, error) {
	inv := &Inventory{Function: function, config: c, byID: map[ID]*Secret{}, byName: map[marks.Name][]*Secret{}, guessed: map[guess]bool{}}
	for _, o := range objects {
		if !function || !isLocalConfig(o) {
			inv.Objects = append(inv.Objects, o)
		}
	}
	if function {
		inv.renamed = findRenames(inv.Objects)
	}
	inv.gatherDefinitions()
	inv.linkCopies()
	waiting := inv.gatherProducers()
	if err := inv.gatherWorkloads(); err != nil {
		return nil, err
	}
	if err := cmp.Or(inv.settle(waiting), inv.checkProducers()); err != nil {
		return nil, err
	}
	inv.exemptProduced()
	return inv, nil
}

// NamespaceOf returns where an object will go, or "" if that is not known.
func (inv *Inventory) NamespaceOf(o *stream.Object) string {
	return cmp.Or(o.Namespace, inv.config.Namespace)
}

// MaybeSame reports whether two namespaces are equal, or one is not known.
func MaybeSame(a, b string) bool { return a == b || a == "" || b == "" }

// isSealed reports whether SOPS has encrypted the object. Any edit would then
// break its checksum.
func isSealed(o *stream.Object) bool { return o.Has("sops") && o.Get("sops").IsMapping() }

// Lookup returns the Secret with this ID, or nil.
func (inv *Inventory) Lookup(id ID) *Secret { return inv.byID[id] }

// Matches returns the Secrets that the stream defines or produces, and that have
// this ID or, for want of a namespace, may have it.
func (inv *Inventory) Matches(id ID) []*Secret {
	for _, candidate := range []ID{id, {Kind: id.Kind, Name: id.Name}} {
		if s := inv.byID[candidate]; s != nil && s.isKnown() {
			return []*Secret{s}
		}
	}
	if id.Namespace == "" {
		return inv.byName[id.Local()]
	}
	return nil
}

func (s *Secret) isKnown() bool { return s.InStream() || s.Producers != nil }

func (inv *Inventory) secret(id ID) *Secret {
	s := inv.byID[id]
	if s == nil {
		s = &Secret{ID: id, FirstName: id.Name, fromKustomize: inv.Function}
		inv.byID[id] = s
		inv.Secrets = append(inv.Secrets, s)
	}
	return s
}

// known is secret, for one that is about to get a definition or a producer.
func (inv *Inventory) known(id ID) *Secret {
	s := inv.secret(id)
	if !s.isKnown() {
		inv.byName[id.Local()] = append(inv.byName[id.Local()], s)
	}
	return s
}

// idOf returns what a name in an object stands for.
func (inv *Inventory) idOf(kind refs.Kind, name string, from *stream.Object) ID {
	return ID{kind, inv.NamespaceOf(from), inv.renamed.current(string(kind), name, from)}
}

func (inv *Inventory) gatherDefinitions() {
	for _, o := range inv.Objects {
		kind := refs.Kind(o.Kind)
		if o.Group != "" || (kind != refs.Secret && kind != refs.ConfigMap) || o.Name == "" {
			continue
		}
		s := inv.known(ID{kind, inv.NamespaceOf(o), o.Name})
		if former := listIn(o, previousNames); inv.Function && former != nil {
			s.FirstName = former[0]
		}
		if IsHook(o) {
			s.Hooks = append(s.Hooks, o)
		} else {
			s.Definitions = append(s.Definitions, o)
		}
	}
}

// linkCopies ties each copy to its source. A source that was encrypted since
// cannot be pinned again, so its copy stands on its own.
func (inv *Inventory) linkCopies() {
	for _, s := range inv.Secrets {
		name := s.CopyOf()
		if name == "" {
			continue
		}
		source := inv.byID[inv.idOf(s.Kind, name, s.Object())]
		if source != nil && source.Object() != nil && source.CopyOf() == "" && !source.Content().Encrypted {
			s.Original = source
			source.Copies = append(source.Copies, s)
		}
	}
}

// strayCopy returns the original whose current copy has this ID, although the
// copy itself is not in the stream; or nil.
func (inv *Inventory) strayCopy(id ID) *Secret {
	source := id
	source.Name, _, _ = copies.Split(id.Name)
	if s := inv.byID[source]; s != nil && s.Annotation(marks.Current) == id.Name && !s.Content().Encrypted {
		return s
	}
	return nil
}
