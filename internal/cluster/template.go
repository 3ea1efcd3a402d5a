package cluster

import (
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Ref is one use of a Secret or a ConfigMap.
type Ref struct {
	ID marks.Name
	refs.Use
}

// Template is what keyturn needs of a pod template, or of the same part of a pod.
type Template struct {
	Refs []Ref
	// LiveHash is keyturn's annotation of that name.
	LiveHash string
}

func templateOf(template refs.Unstructured) Template {
	return Template{Refs: refsOf(template.Get("spec")), LiveHash: template.Get("metadata", "annotations", marks.LiveHash).Text()}
}

func refsOf(podSpec refs.Unstructured) (found []Ref) {
	for _, ref := range refs.InPodSpec(podSpec) {
		found = append(found, Ref{ID: marks.Name{Kind: ref.Kind, Name: ref.Name.Text()}, Use: ref.Use})
	}
	return found
}

// CopiesNamedIn returns the copies that an object of unknown shape may use: what
// any pod spec in it reads, and as a Secret, any field that holds just a name in
// a copy's form. Those are the places where the filter writes one.
//
// Nothing else in the object counts. If it did, someone who cannot read the
// object could learn its text from which of their fake copies gc keeps.
func CopiesNamedIn(object refs.Unstructured) (found []Ref) {
	object.Walk(func(value refs.Unstructured) {
		found = append(found, refsOf(value)...)
		if text := value.Text(); copies.CouldBeName(text) {
			found = append(found, Ref{ID: marks.Name{Kind: refs.Secret, Name: text}, Use: refs.Use{Optional: true}})
		}
	})
	return found
}

// With returns the template as it would be with these annotations.
func (t Template) With(annotations map[string]string) Template {
	if value, set := annotations[marks.LiveHash]; set {
		t.LiveHash = value
	}
	return t
}
