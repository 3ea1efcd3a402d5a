package stream

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// kubectlReads returns the documents that kubectl's own decoder finds, less the empty ones.
func kubectlReads(text []byte) ([]any, error) {
	if len(text) < 8 && opensWithBrace(string(text)) { // its way back from JSON to YAML needs a few bytes
		text = append(bytes.Clone(text), "\n\n\n\n"...)
	}
	utf8 := transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	decoder := utilyaml.NewYAMLOrJSONDecoder(utf8, 2*len(text)+1)
	var documents []any
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		var document any
		if len(raw) > 0 {
			if err := json.Unmarshal(raw, &document); err != nil {
				return nil, err
			}
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
}

// valueOf returns a field as this package reads it, in the form that kubectlReads gives.
func valueOf(f *Field) any {
	switch {
	case !f.Exists():
		return nil
	case f.IsMapping():
		entries := map[string]any{}
		for _, value := range f.Entries() {
			entries[value.Key()] = valueOf(value)
		}
		return entries
	case f.IsList():
		items := []any{}
		for _, item := range f.Items() {
			items = append(items, valueOf(item))
		}
		return items
	}
	if text, isString := f.AsString(); isString {
		return text
	}
	var value any
	if json.Unmarshal([]byte(f.node.meaning()), &value) != nil {
		return errors.New("unreadable")
	}
	return value
}

// hasOddKeys reports whether any key is not the text that it looks like. Two
// such keys can be one to Kubernetes, which then picks between them at random.
func hasOddKeys(n *Node) bool {
	written := n.written()
	for i := range written {
		child := &written[i]
		if n.kind == mappingNode && i%2 == 0 && !isMergeKey(child) && !child.isSurelyText() || hasOddKeys(child) {
			return true
		}
	}
	return false
}
