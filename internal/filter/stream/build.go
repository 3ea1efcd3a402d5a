package stream

import (
	"encoding/json"
	"errors"
	"strconv"
)

// String returns a string that is quoted only where YAML needs it.
func String(text string) *Node { return &Node{style: auto, text: text} }

// Quoted returns a string that is always written in quotes.
func Quoted(text string) *Node { return &Node{style: quoted, text: text} }

// Bool returns true or false.
func Bool(value bool) *Node { return &Node{text: strconv.FormatBool(value)} }

// Entry is a key and its value. A nil value leaves the entry out.
type Entry struct {
	Key   string
	Value *Node
}

// Mapping returns a mapping of the entries, in their order.
func Mapping(entries ...Entry) *Node {
	present := 0
	for _, entry := range entries {
		if entry.Value != nil {
			present++
		}
	}
	n := &Node{kind: mappingNode, children: make([]Node, 0, 2*present)}
	for _, entry := range entries {
		if entry.Value != nil {
			n.children = append(n.children, *String(entry.Key), *entry.Value)
		}
	}
	return n
}

// With returns an entry for Mapping.
func With(key string, value *Node) Entry { return Entry{key, value} }

// Marshal returns a Go value as encoding/json would write it.
func Marshal[T any](value T) (*Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	n, fault := parseJSON(string(text))
	if fault != nil {
		return nil, errors.New(fault.problem)
	}
	unstyle(n)
	return n, nil
}

func unstyle(n *Node) {
	switch n.style {
	case double:
		n.style = auto
	case flow:
		n.style = bare
	}
	for i := range n.children {
		unstyle(&n.children[i])
	}
}
