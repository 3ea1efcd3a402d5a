package stream

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"
)

// isKeyword reports whether YAML 1.1 may read plain text as a boolean or null.
func isKeyword(text string) bool {
	if len(text) > len("false") {
		return false
	}
	switch strings.ToLower(text) {
	case "y", "n", "yes", "no", "on", "off", "true", "false", "null":
		return true
	}
	return false
}

// isSurelyText reports whether a scalar is the string n.text, judging by its
// looks alone.
func (n *Node) isSurelyText() bool {
	switch {
	case n.null || n.tag() != "":
		return false
	case n.style != bare:
		return true
	}
	return !isKeyword(n.text) && !mayBeNumber(n.text)
}

// mayBeNumber is true of every way to write one, .inf and .nan included.
func mayBeNumber(text string) bool {
	const digits = "0123456789"
	return strings.ContainsAny(text[:1], digits+"+-.") && strings.ContainsAny(text, digits+"nN") &&
		strings.Trim(text, digits+"+-._abcdefinoxABCDEFINOX") == ""
}

// asJSON returns a scalar as Kubernetes' own reader converts it, or "" if that
// reader refuses it.
func (n *Node) asJSON() string {
	source := quote(n.text) // also under an unknown tag, which makes a string
	if tag := n.tag(); strings.HasPrefix(tag, "!!") {
		source = tag + " " + source
	} else if tag == "" && !n.isSurelyText() {
		source = n.text
	}
	converted, err := yaml.YAMLToJSON([]byte("v: " + source))
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(string(converted), `{"v":`), "}")
}

// asString returns the string that Kubernetes reads from a scalar. For a number
// or a boolean it returns the text as written, and false.
func (n *Node) asString() (string, bool) {
	if n.isSurelyText() {
		return n.text, true
	}
	var text string
	if converted := n.asJSON(); !strings.HasPrefix(converted, `"`) || json.Unmarshal([]byte(converted), &text) != nil {
		return n.text, false
	}
	return text, true
}

// meaning returns a scalar's value, spelled one way: a string behind a quote
// mark, anything else as JSON.
func (n *Node) meaning() string {
	if text, isString := n.asString(); isString {
		return `"` + text
	}
	if converted := n.asJSON(); converted != "" {
		return converted
	}
	return n.text
}

func equalScalars(a, b *Node) bool {
	if a.text == b.text && a.style == b.style && a.tag() == b.tag() {
		return true
	}
	if a.isSurelyText() && b.isSurelyText() {
		return a.text == b.text
	}
	return a.meaning() == b.meaning()
}
