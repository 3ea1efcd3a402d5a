package stream

import (
	"encoding/json"
	"strings"
)

// parseJSON reads JSON with a JSON decoder, because the YAML parser refuses some
// of it: "\/", and the surrogate pairs that many encoders write for emoji.
func parseJSON(text string) (*Node, *fault) {
	if !json.Valid([]byte(text)) {
		return nil, &fault{problem: "this is not JSON"}
	}
	r := jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text))}
	r.decoder.UseNumber()
	root, fault := r.value(1)
	return &root, fault
}

type jsonReader struct {
	text    string
	decoder *json.Decoder
}

func (r *jsonReader) value(depth int) (Node, *fault) {
	rest := strings.TrimLeft(r.text[r.decoder.InputOffset():], whitespace+",:")
	n := Node{start: len(r.text) - len(rest)}
	if depth > maxDepth {
		return n, &fault{n.start, tooDeep}
	}
	token, _ := r.decoder.Token() // the text is valid
	switch token := token.(type) {
	case string:
		n.style, n.text = double, token
	case json.Delim:
		n.kind, n.style = listNode, flow
		for r.decoder.More() {
			child, fault := r.value(depth + 1)
			if fault != nil {
				return n, fault
			}
			n.children = append(n.children, child)
		}
		_, _ = r.decoder.Token()
		if token == '{' {
			n.kind = mappingNode
			if entries := lastWins(n.children); len(entries) < len(n.children) {
				n.rare, n.children = &rare{written: n.children}, entries
			}
		}
	default:
		n.text, n.null = r.text[n.start:r.decoder.InputOffset()], token == nil
	}
	return n, nil
}
