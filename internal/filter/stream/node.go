package stream

import (
	"iter"
	"slices"
)

type nodeKind uint8

const (
	scalarNode nodeKind = iota
	mappingNode
	listNode
)

// style is how a node is written.
type style uint8

const (
	bare    style = iota // a plain scalar, whose text decides its type, or a block collection
	flow                 // a collection in brackets
	single               // 'quoted'
	double               // "quoted"
	literal              // |
	folded               // >
	auto                 // a new string, quoted only if it has to be
	quoted               // a new string, always quoted
)

// Node is a YAML value as Kubernetes sees it. Nodes never change: an alias
// shares its anchor's children, and an edit builds new nodes.
type Node struct {
	kind  nodeKind
	style style
	null  bool
	alias bool
	// simple, at the top of a YAML document, means that nothing in it has an
	// anchor, a tag, a merge key or a repeated key.
	simple bool
	// start is the offset in the document's text, at the anchor or tag if any.
	start int
	text  string
	// children are a list's items, or a mapping's keys and values in turn,
	// after merge keys and duplicates are resolved.
	children []Node
	rare     *rare
}

// rare holds what few nodes have.
type rare struct {
	tag string
	// written are a mapping's children as they stand in the text, where that differs.
	written []Node
	// The comments are kept only for re-encoding.
	headComment, lineComment, footComment string
}

func (n *Node) tag() string {
	if n.rare == nil {
		return ""
	}
	return n.rare.tag
}

func (n *Node) written() []Node {
	if n.rare != nil && n.rare.written != nil {
		return n.rare.written
	}
	return n.children
}

func (n *Node) isNull() bool { return n == nil || n.null }

// entries yields a mapping's keys and values, and nothing for other nodes.
func (n *Node) entries() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		if n == nil || n.kind != mappingNode {
			return
		}
		for i := 0; i < len(n.children); i += 2 {
			if !yield(&n.children[i], &n.children[i+1]) {
				return
			}
		}
	}
}

// entry returns the key and the value of a mapping's entry, or nils.
func (n *Node) entry(name string) (key, value *Node) {
	if n == nil || n.kind != mappingNode {
		return nil, nil
	}
	for i := 0; i < len(n.children); i += 2 {
		if n.children[i].text == name {
			return &n.children[i], &n.children[i+1]
		}
	}
	return nil, nil
}

// equal reports whether two nodes mean the same to Kubernetes.
func equal(a, b *Node) bool {
	switch {
	case a.isNull() || b.isNull():
		return a.isNull() == b.isNull()
	case a.kind != b.kind || len(a.children) != len(b.children):
		return false
	case a.kind == scalarNode:
		return equalScalars(a, b)
	}
	for i := range a.children {
		if !equal(&a.children[i], &b.children[i]) {
			isKey := a.kind == mappingNode && i%2 == 0
			return isKey && equalInAnyOrder(a.children[i:], b.children[i:])
		}
	}
	return true
}

func equalInAnyOrder(a, b []Node) bool {
	at := make(map[string]int, len(b)/2)
	for i := 0; i < len(b); i += 2 {
		at[b[i].text] = i
	}
	for i := 0; i < len(a); i += 2 {
		j, found := at[a[i].text]
		if !found || !equal(&a[i], &b[j]) || !equal(&a[i+1], &b[j+1]) {
			return false
		}
	}
	return true
}

// lastWins drops each entry whose key comes again later.
func lastWins(entries []Node) []Node {
	if !hasDuplicates(entries) {
		return entries
	}
	last := make(map[string]int, len(entries)/2)
	for i := 0; i < len(entries); i += 2 {
		last[entries[i].text] = i
	}
	var kept []Node
	for i := 0; i < len(entries); i += 2 {
		if last[entries[i].text] == i {
			kept = append(kept, entries[i], entries[i+1])
		}
	}
	return kept
}

func hasDuplicates(entries []Node) bool {
	keys := make([]string, 0, 16)
	for i := 0; i < len(entries); i += 2 {
		keys = append(keys, entries[i].text)
	}
	slices.Sort(keys)
	return len(slices.Compact(keys)) < len(entries)/2
}
