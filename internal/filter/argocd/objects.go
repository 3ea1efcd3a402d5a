package argocd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// countObjects reads a stream with Argo CD's decoder, and counts what it would
// apply. On an error it returns the count so far. Argo CD shows a document that
// it cannot take in full, values and all, so such a document must not reach it.
func countObjects(stream []byte) (int, error) {
	decoder := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(stream), 4096)
	count := 0
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return count, nil
		}
		if err != nil {
			return count, errors.New(joinParts(fmt.Sprintf("object %d cannot be read", count+1), yamlLine(err.Error())))
		}
		if len(raw) == 0 || string(raw) == "null" {
			continue
		}
		// A map, since a struct's fields would match Kind as well as kind.
		var fields map[string]json.RawMessage
		var kind string
		if json.Unmarshal(raw, &fields) != nil || json.Unmarshal(fields["kind"], &kind) != nil || kind == "" {
			return count, fmt.Errorf("object %d has no kind; give it one, or remove it", count+1)
		}
		var items []json.RawMessage
		if strings.HasSuffix(kind, "List") && json.Unmarshal(fields["items"], &items) == nil {
			count += len(items)
		} else {
			count++
		}
	}
}
