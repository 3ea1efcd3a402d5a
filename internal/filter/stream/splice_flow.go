package stream

import "strings"

// prependToFlow puts new children first in {...} or [...]. In JSON that has one
// entry on each line, that adds lines and changes none.
func (s *splicer) prependToFlow(n, added *Node) {
	if len(added.children) == 0 {
		return
	}
	open := s.skipProperties(n)
	if n.alias || !strings.ContainsAny(string(s.layout[open:min(open+1, len(s.layout))]), "{[") {
		s.stuck = true
		return
	}
	written := n.written()
	if len(written) == 0 {
		s.cut(open+1, open+1, strings.Join(s.flowParts(added, ""), ", "))
		return
	}
	gap, first := s.gap(n), written[0].start
	s.cut(first, first, strings.Join(s.flowParts(added, gap), ","+gap)+","+gap)
}

func (s *splicer) insertInFlow(list, after *Node, added []*Node) {
	if len(added) == 0 {
		return
	}
	gap, end := s.gap(list), s.end(after)
	var text strings.Builder
	for _, n := range added {
		text.WriteString("," + gap + s.flow(n, gap))
	}
	s.cut(end, end, text.String())
}

// removeFromFlow takes out entries (width 2) or items (width 1), each with one comma.
func (s *splicer) removeFromFlow(children []Node, width int, removed map[int]bool) {
	lastKept := -1
	for i := 0; i < len(children); i += width {
		if !removed[children[i].start] {
			lastKept = i
		}
	}
	for i := 0; i < len(children); i += width {
		switch {
		case !removed[children[i].start]:
		case i < lastKept:
			s.cut(children[i].start, children[i+width].start, "")
		case i > 0:
			s.cut(s.end(&children[i-1]), s.end(&children[i+width-1]), "")
		default:
			s.cut(children[i].start, s.end(&children[i+width-1]), "")
		}
	}
}

// gap returns the white space to put between the children of a flow collection:
// a line break and their indentation if they start lines, else a space.
func (s *splicer) gap(n *Node) string {
	before := string(s.layout[:n.written()[0].start])
	if trimmed := strings.TrimRight(before, " \t"); strings.HasSuffix(trimmed, "\n") {
		return s.newline + before[len(trimmed):]
	}
	return " "
}
