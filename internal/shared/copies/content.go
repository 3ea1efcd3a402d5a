// Package copies says what a copy is, for the filter and the cluster side
// alike: what it holds, how it is named, and which of its keys a pod reads.
package copies

import (
	"keyturn.dev/keyturn/internal/shared/digest"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// BinaryPrefix marks the keys of a ConfigMap's binaryData in Content.Data.
const BinaryPrefix = "binary/"

// Content is everything about a Secret or a ConfigMap that its copy's name covers.
type Content struct {
	Kind refs.Kind
	Name string
	// Type is a Secret's type, Opaque if unset, and empty for a ConfigMap.
	Type string
	// Data holds decoded values.
	Data map[string]string
}

// Suffix returns the digits that tell this content's copy from others. With a
// key, they say nothing about the content to someone who lacks the key.
func (c Content) Suffix(key []byte) string {
	h := digest.New(key, "keyturn/v1")
	h.Add(string(c.Kind), c.Name, c.Type)
	h.AddMap(c.Data)
	return h.Hex()[:SuffixDigits]
}

// CopyName names the immutable copy.
func (c Content) CopyName(key []byte) string { return Name(c.Name, c.Suffix(key)) }
