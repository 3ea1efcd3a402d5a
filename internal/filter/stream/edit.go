package stream

// edit is what is to change at a position and below it. Edits follow paths, not
// nodes, so one made through an alias leaves the anchor's other uses alone.
type edit struct {
	name     string // of the entry, in a mapping
	set      *Node
	remove   bool
	entries  []*edit
	items    map[int]*edit
	after    []*Node // new items that follow this one
	appended []*Node // new items at the end of this list
	reencode bool    // at the top: do not splice
}

func (e *edit) entry(name string) *edit {
	for _, child := range e.entries {
		if child.name == name {
			return child
		}
	}
	return nil
}

func (f *Field) edit() *edit {
	if f.parent == nil {
		if f.document.edits == nil {
			f.document.edits = &edit{}
		}
		return f.document.edits
	}
	parent := f.parent.edit()
	if f.parent.IsList() {
		if parent.items == nil {
			parent.items = map[int]*edit{}
		}
		if parent.items[f.index] == nil {
			parent.items[f.index] = &edit{}
		}
		return parent.items[f.index]
	}
	e := parent.entry(f.name)
	if e == nil {
		e = &edit{name: f.name}
		parent.entries = append(parent.entries, e)
	}
	return e
}

// Set gives the field a value, and makes any mappings that lead to it. If the
// field has that value already, nothing is edited.
func (f *Field) Set(value *Node) error {
	if f.Equal(value) {
		return nil
	}
	for at := f; at.node == nil; at = at.parent {
		if at.parent.Exists() && !at.parent.IsMapping() {
			return at.parent.Errorf("%s is not a mapping; write it as key: value lines, or leave it out", at.parent.Path())
		}
	}
	e := f.edit()
	e.set, e.remove = value, false
	return nil
}

// QuoteBlock writes a block scalar, such as one under |, as the same string in quotes.
func (f *Field) QuoteBlock() {
	if f.IsScalar() && (f.node.style == literal || f.node.style == folded) {
		f.edit().set = Quoted(f.node.text)
	}
}

// Remove takes the field out, along with any mapping that this leaves empty.
func (f *Field) Remove() {
	if f.node != nil {
		e := f.edit()
		e.set, e.remove = nil, true
	}
}

// apply returns n with the edit made, or nil if it is gone. n may be nil.
func (e *edit) apply(n *Node) *Node {
	switch {
	case e == nil:
		return n
	case e.remove:
		return nil
	case e.entries == nil && e.set != nil:
		return withComments(e.set, n)
	case e.entries != nil:
		return e.applyToMapping(n)
	case e.items != nil || e.appended != nil:
		return e.applyToList(n)
	}
	return n
}

// empties reports whether apply would give nil, at less cost.
func (e *edit) empties(n *Node) bool {
	if e.entries == nil || n.isNull() || len(e.entries) != len(n.children)/2 {
		return e.remove
	}
	for _, child := range e.entries {
		if _, value := n.entry(child.name); !child.empties(value) {
			return e.remove
		}
	}
	return true
}

func (e *edit) applyToMapping(n *Node) *Node {
	out := emptied(n, mappingNode)
	for key, value := range n.entries() {
		if value = e.entry(key.text).apply(value); value != nil {
			out.children = append(out.children, *key, *value)
		}
	}
	out.children = append(out.children, e.newEntries(n)...)
	if len(out.children) == 0 {
		return nil
	}
	return out
}

// newEntries returns the keys and values that the edit adds to a mapping.
func (e *edit) newEntries(n *Node) []Node {
	var added []Node
	for _, child := range e.entries {
		if key, _ := n.entry(child.name); key == nil {
			added = append(added, *String(child.name), *child.apply(nil))
		}
	}
	return added
}

func (e *edit) applyToList(n *Node) *Node {
	out := emptied(n, listNode)
	add := func(items ...*Node) {
		for _, item := range items {
			if item != nil {
				out.children = append(out.children, *item)
			}
		}
	}
	for i := 0; n != nil && i < len(n.children); i++ {
		child := e.items[i]
		add(child.apply(&n.children[i]))
		if child != nil {
			add(child.after...)
		}
	}
	add(e.appended...)
	return out
}

// emptied returns a collection like n, with room for n's children.
func emptied(n *Node, kind nodeKind) *Node {
	out := &Node{kind: kind}
	if !n.isNull() {
		out.style, out.children = n.style, make([]Node, 0, len(n.children)+2)
	}
	return withComments(out, n)
}

func withComments(n, from *Node) *Node {
	if from == nil || from.rare == nil {
		return n
	}
	commented := *n
	commented.rare = &rare{headComment: from.rare.headComment, lineComment: from.rare.lineComment, footComment: from.rare.footComment}
	return &commented
}
