package stream

import (
	"cmp"
	"slices"
	"strings"
)

// splice makes the document's edits in its own text.
//
// Two forms are certain: replacing a scalar that stands on one line, and adding
// lines after one. On the rest the splicer merely tries, and the result is accepted
// only if it parses to the input plus the edits.
func (d *document) splice() (string, bool) {
	if d.edits.reencode {
		return "", false
	}
	for _, prepend := range []bool{false, true} {
		s := splicer{layout: layout(d.text()), emitter: d.emitter(), prepend: prepend, seen: map[cut]bool{}}
		s.visit(d.root, d.edits, slot{})
		text, ok := s.result()
		if !ok {
			continue
		}
		if !s.unsure && d.isOrdinary() {
			return text, true
		}
		if got, fault := d.parse(text, nil); fault == nil && equal(got, d.edits.apply(d.root)) {
			return text, true
		}
	}
	return "", false
}

// isOrdinary reports whether each value stands in one place only, and the
// document's lines are those that "\n" ends.
func (d *document) isOrdinary() bool {
	for _, odd := range otherLineBreaks + byteOrderMark {
		if strings.ContainsRune(d.body, odd) {
			return false
		}
	}
	return d.root.simple && (d.head == "" || strings.HasSuffix(d.head, "\n"))
}

// cut replaces text[from:to].
type cut struct {
	from, to int
	with     string
}

type splicer struct {
	layout
	emitter
	// prepend puts new entries first. They read best last, but where a mapping
	// ends is not always plain from its indentation.
	prepend bool
	cuts    []cut
	seen    map[cut]bool // two aliases can ask for the same cut
	// stuck means that there is no result, and unsure that it has to be checked.
	stuck, unsure bool
}

// slot describes where a value stands.
type slot struct {
	key    *Node // nil for a list item
	inFlow bool
}

func (s *splicer) cut(from, to int, with string) {
	if c := (cut{from, to, with}); !s.seen[c] {
		s.seen[c] = true
		s.cuts = append(s.cuts, c)
	}
}

func (s *splicer) result() (string, bool) {
	// A stable sort keeps an inner mapping's new lines ahead of its parent's.
	slices.SortStableFunc(s.cuts, func(a, b cut) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	var out strings.Builder
	out.Grow(len(s.layout) + 64*len(s.cuts))
	at := 0
	for _, c := range s.cuts {
		if c.from < at || c.to < c.from || c.to > len(s.layout) {
			return "", false
		}
		out.WriteString(string(s.layout[at:c.from]))
		out.WriteString(c.with)
		at = c.to
	}
	out.WriteString(string(s.layout[at:]))
	return out.String(), !s.stuck && strings.HasSuffix(out.String(), "\n")
}

func (s *splicer) visit(n *Node, e *edit, at slot) {
	switch {
	case n.null || (e.set != nil && e.entries == nil):
		s.replace(n, e.apply(n), at)
	case e.entries != nil:
		s.mapping(n, e)
	case e.items != nil || e.appended != nil:
		s.list(n, e)
	}
}

func (s *splicer) replace(old, with *Node, at slot) {
	from, to := s.skipProperties(old), s.end(old)
	s.unsure = s.unsure || with == nil || with.kind != scalarNode || !s.isOnOneLine(old)
	switch {
	case old.kind != scalarNode || with == nil:
		s.stuck = true
	case len(with.children) > 0 && !at.inFlow:
		s.replaceWithBlock(old, with, at)
	case !old.alias && (old.style == literal || old.style == folded):
		from = s.nextLine(from)
		from = s.skip(from, " ")
		s.stuck = s.stuck || strings.Contains(old.text, "\n") || !strings.HasPrefix(string(s.layout[from:]), old.text)
		s.cut(from, from+len(old.text), with.text)
	case from == to: // nothing stands after the colon
		s.cut(from, to, " "+s.inline(with, true))
	case old.style == single && with.kind == scalarNode && isPrintable(with.text):
		s.cut(from, to, "'"+strings.ReplaceAll(with.text, "'", "''")+"'")
	case old.style == double && with.kind == scalarNode:
		s.cut(from, to, quote(with.text))
	default:
		s.cut(from, to, s.inline(with, at.inFlow))
	}
}

// replaceWithBlock turns a null into lines under its key.
func (s *splicer) replaceWithBlock(null, with *Node, at slot) {
	if at.key == nil {
		s.stuck = true
		return
	}
	from, to := s.skipProperties(null), s.end(null)
	if before := strings.TrimRight(string(s.layout[:from]), whitespace); strings.HasSuffix(before, ":") {
		from = len(before)
	}
	s.cut(from, to, "")
	below := s.nextLine(to)
	s.cut(below, below, s.block(with, s.column(at.key.start)+s.step))
}

func (s *splicer) mapping(n *Node, e *edit) {
	removed := map[int]bool{} // by the offset of the key
	for _, child := range e.entries {
		key, value := n.entry(child.name)
		switch {
		case key == nil:
		case child.empties(value):
			s.unsure = true
			removed[key.start] = true
		default:
			s.visit(value, child, slot{key, n.style == flow})
		}
	}
	written := n.written()
	added := &Node{kind: mappingNode, children: e.newEntries(n)}
	if n.style == flow {
		s.unsure = s.unsure || len(added.children) > 0
		s.removeFromFlow(written, 2, removed)
		s.prependToFlow(n, added)
		return
	}
	first, last := written[0].start, written[len(written)-2].start
	indent := s.column(first)
	for start := range removed {
		s.cut(s.lineStart(start), s.blockEnd(start, indent, true), "")
	}
	switch {
	case len(added.children) == 0:
	case s.prepend:
		s.unsure = true
		s.cut(first, first, s.block(added, indent)[indent:]+strings.Repeat(" ", indent))
	default:
		end, leaf, lines := s.blockEnd(last, indent, true), lastLeaf(n), s.block(added, indent)
		isIndented := strings.Trim(string(s.layout[first-indent:first]), " -") == ""
		// A new block scalar could take in the blank lines below it.
		s.unsure = s.unsure || !isIndented || !s.isOnOneLine(leaf) || end != s.nextLine(leaf.start) || strings.Contains(lines, "|")
		s.cut(end, end, lines)
	}
}

// lastLeaf returns the last thing in a block collection that is not one itself.
func lastLeaf(n *Node) *Node {
	for n.kind != scalarNode && n.style == bare {
		written := n.written()
		n = &written[len(written)-1]
	}
	return n
}

func (s *splicer) list(n *Node, e *edit) {
	s.unsure = s.unsure || e.appended != nil
	if len(n.children) == 0 {
		s.prependToFlow(n, e.apply(n))
		return
	}
	removed := map[int]bool{}
	for i := range n.children {
		item, child := &n.children[i], e.items[i]
		var added []*Node
		if child != nil {
			added = child.after
			s.unsure = s.unsure || child.remove || added != nil
			if child.remove {
				removed[item.start] = true
			} else {
				s.visit(item, child, slot{inFlow: n.style == flow})
			}
		}
		if i == len(n.children)-1 {
			added = slices.Concat(added, e.appended)
		}
		if n.style == flow {
			s.insertInFlow(n, item, added)
		} else if removed[item.start] || len(added) > 0 {
			s.replaceBlockItem(item, removed[item.start], added)
		}
	}
	if n.style == flow {
		s.removeFromFlow(n.children, 1, removed)
	}
}

func (s *splicer) replaceBlockItem(item *Node, remove bool, added []*Node) {
	dash := len(strings.TrimRight(string(s.layout[:item.start]), whitespace)) - 1
	if dash < 0 || s.layout[dash] != '-' {
		s.stuck = true
		return
	}
	indent := s.column(dash)
	end := s.blockEnd(dash, indent, false)
	if remove {
		s.cut(s.lineStart(dash), end, "")
	}
	items := &Node{kind: listNode}
	for _, n := range added {
		items.children = append(items.children, *n)
	}
	s.cut(end, end, s.block(items, indent))
}
