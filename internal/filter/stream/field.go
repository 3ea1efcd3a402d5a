package stream

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// Field is a position in a document, which need not exist. It shows the input:
// edits are recorded, and take effect only in Stream.Bytes.
type Field struct {
	node     *Node // nil if absent
	parent   *Field
	key      *Node  // in the parent mapping, if present
	name     string // in the parent mapping
	index    int    // in the parent list
	document *document
	object   *Object // set where an object starts
}

// Get follows mapping keys.
func (f *Field) Get(keys ...string) *Field {
	for _, name := range keys {
		key, value := f.node.entry(name)
		f = &Field{node: value, parent: f, key: key, name: name, document: f.document}
	}
	return f
}

// Has reports whether a mapping's key is present and not null, at less cost than Get.
func (f *Field) Has(key string) bool {
	_, value := f.node.entry(key)
	return !value.isNull()
}

// Items returns the elements of a list, and nil for anything else.
func (f *Field) Items() []*Field {
	if !f.IsList() {
		return nil
	}
	items := make([]*Field, len(f.node.children))
	for i := range items {
		items[i] = &Field{node: &f.node.children[i], parent: f, index: i, document: f.document}
	}
	return items
}

// Entries yields the keys, as written, and the values of a mapping.
func (f *Field) Entries() iter.Seq2[string, *Field] {
	return func(yield func(string, *Field) bool) {
		for key, value := range f.node.entries() {
			if !yield(key.text, &Field{node: value, parent: f, key: key, name: key.text, document: f.document}) {
				return
			}
		}
	}
}

// Exists reports whether the field is present and not null.
func (f *Field) Exists() bool { return !f.node.isNull() }

// IsNull reports whether the field is present and null.
func (f *Field) IsNull() bool { return f.node != nil && f.node.null }

// IsMapping reports whether the field holds a mapping.
func (f *Field) IsMapping() bool { return f.node != nil && f.node.kind == mappingNode }

// IsList reports whether the field holds a list.
func (f *Field) IsList() bool { return f.node != nil && f.node.kind == listNode }

// IsScalar reports whether the field holds a string, a number or a boolean.
func (f *Field) IsScalar() bool { return f.Exists() && f.node.kind == scalarNode }

// IsFlow reports whether the field holds a collection in brackets.
func (f *Field) IsFlow() bool { return f.node != nil && f.node.style == flow }

// Len counts the entries of a mapping.
func (f *Field) Len() int {
	if !f.IsMapping() {
		return 0
	}
	return len(f.node.children) / 2
}

// Text returns a scalar as written, less its quoting, and "" for anything else.
func (f *Field) Text() string { return textOf(f.node) }

func textOf(n *Node) string {
	if n.isNull() {
		return ""
	}
	return n.text
}

// AsString returns the string that Kubernetes reads, "" for null. For a number
// or a boolean it returns the text as written, and false.
func (f *Field) AsString() (string, bool) {
	if !f.IsScalar() {
		return "", !f.Exists()
	}
	return f.node.asString()
}

// Key returns the field's key as Kubernetes reads it: an unquoted yes is "true".
func (f *Field) Key() string {
	if f.key == nil || f.key.null || f.key.isSurelyText() {
		return f.name
	}
	return strings.TrimPrefix(f.key.meaning(), `"`)
}

// Node returns the field's value, nil if it is absent.
func (f *Field) Node() *Node { return f.node }

// AnyText reports whether any key or scalar at or below the field matches.
func (f *Field) AnyText(matches func(string) bool) bool {
	return f.node != nil && f.node.anyText(matches)
}

func (n *Node) anyText(matches func(string) bool) bool {
	for i := range n.children {
		if n.children[i].anyText(matches) {
			return true
		}
	}
	return matches(n.text)
}

// Equal reports whether the field means the same as n.
func (f *Field) Equal(n *Node) bool { return equal(f.node, n) }

// EmptyMapping is a value in Leaves. A string there starts with a quote mark.
const EmptyMapping = "{}"

// Leaves returns every scalar below the field by its Path, with one spelling for
// each value. An empty mapping is EmptyMapping. Nulls and empty lists are left out.
func (f *Field) Leaves() map[string]string {
	leaves := map[string]string{}
	var walk func(*Field)
	walk = func(at *Field) {
		if at.IsScalar() {
			leaves[at.Path()] = at.node.meaning()
		} else if at.IsMapping() && at.Len() == 0 {
			leaves[at.Path()] = EmptyMapping
		}
		for _, item := range at.Items() {
			walk(item)
		}
		for _, value := range at.Entries() {
			walk(value)
		}
	}
	walk(f)
	return leaves
}

// pathFrom spells the way from an ancestor, as in spec.volumes[0].name.
func (f *Field) pathFrom(ancestor *Field) string {
	if f == ancestor || f.parent == nil {
		return ""
	}
	path := f.parent.pathFrom(ancestor)
	switch {
	case f.parent.IsList() && f.name == "":
		return path + "[" + strconv.Itoa(f.index) + "]"
	case path == "":
		return f.name
	}
	return path + "." + f.name
}

// Path spells the way from the top of the field's object.
func (f *Field) Path() string { return Printable(f.pathFrom(f.top())) }

func (f *Field) top() *Field {
	for f.object == nil && f.parent != nil {
		f = f.parent
	}
	return f
}

// Place says where the field stands, or where its nearest ancestor does.
func (f *Field) Place() Place {
	at := f
	for at.node == nil {
		at = at.parent
	}
	var place Place
	if f.document != nil {
		offset := at.node.start
		if at.key != nil {
			offset = at.key.start
		}
		place = f.document.place(offset)
	}
	if o := f.top().object; o != nil {
		place.Kind, place.Name = o.Kind, o.Name
		if place.Source == "" {
			place.Source = o.Annotation(HelmFilename)
		}
	}
	return place
}

// Errorf returns an Error at the field. The caller keeps values out of it.
func (f *Field) Errorf(format string, args ...any) error {
	return &Error{f.Place(), fmt.Sprintf(format, args...)}
}
