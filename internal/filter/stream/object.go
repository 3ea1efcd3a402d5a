package stream

import (
	"iter"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// HelmFilename is where Helm 4 records an object's template, in place of the
// "# Source:" comment of Helm 3.
const HelmFilename = "postrenderer.helm.sh/postrender-filename"

// Object is a Kubernetes object: a document, or an item of a List.
type Object struct {
	*Field
	refs.GroupKind
	// Namespace is the one that the object states, or "".
	Namespace, Name string

	labels, annotations *Node
}

func newObject(d *document, f *Field) *Object {
	value := func(n *Node, key string) *Node {
		_, value := n.entry(key)
		return value
	}
	metadata := value(f.node, "metadata")
	f.document = d
	f.object = &Object{
		Field:       f,
		GroupKind:   refs.GroupKindOf(textOf(value(f.node, "apiVersion")), textOf(value(f.node, "kind"))),
		Namespace:   textOf(value(metadata, "namespace")),
		Name:        textOf(value(metadata, "name")),
		labels:      value(metadata, "labels"),
		annotations: value(metadata, "annotations"),
	}
	return f.object
}

// Detached lets an object that is not in a stream be read like those that are.
func Detached(object *Node) *Object { return newObject(nil, &Field{node: object}) }

// Title gives "Deployment/web".
func (o *Object) Title() string { return o.Kind + "/" + o.Name }

// Annotation returns an annotation's value, or "".
func (o *Object) Annotation(key string) string {
	_, value := o.annotations.entry(key)
	return textOf(value)
}

// LookupAnnotation tells an empty annotation from one that is absent.
func (o *Object) LookupAnnotation(key string) (value string, found bool) {
	name, node := o.annotations.entry(key)
	return textOf(node), name != nil
}

// AnnotationField returns the place of an annotation, present or not.
func (o *Object) AnnotationField(key string) *Field { return o.Get("metadata", "annotations", key) }

// Label returns a label's value, or "".
func (o *Object) Label(key string) string {
	_, value := o.labels.entry(key)
	return textOf(value)
}

// Labels yields the labels in the order written.
func (o *Object) Labels() iter.Seq2[string, string] { return textEntries(o.labels) }

// Annotations yields the annotations in the order written.
func (o *Object) Annotations() iter.Seq2[string, string] { return textEntries(o.annotations) }

// DataEntries yields the entries of data and stringData, as written.
func (o *Object) DataEntries() iter.Seq2[string, string] {
	_, data := o.node.entry("data")
	_, stringData := o.node.entry("stringData")
	return textEntries(data, stringData)
}

func textEntries(mappings ...*Node) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, mapping := range mappings {
			for key, value := range mapping.entries() {
				if !yield(key.text, textOf(value)) {
					return
				}
			}
		}
	}
}

// Source returns the path in the "# Source:" comment of the object's document.
func (o *Object) Source() string {
	if o.document == nil {
		return ""
	}
	return o.document.source()
}

// InsertAfter adds an object after this one, in the same List or as the next
// document, under the same "# Source:".
func (o *Object) InsertAfter(object *Node) {
	if o.parent == nil {
		o.document.added = append(o.document.added, addition{object, o.Source()})
		return
	}
	e := o.edit()
	e.after = append(e.after, object)
}
