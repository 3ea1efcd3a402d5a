package stream

import "strings"

// layout is a document's text. The parser says where nodes start; layout finds
// where they end. It can be wrong about rare forms, which splice then detects.
type layout string

func (l layout) lineStart(at int) int { return strings.LastIndexByte(string(l[:at]), '\n') + 1 }

func (l layout) nextLine(at int) int { return lineEnd(string(l), at) }

func (l layout) column(at int) int { return at - l.lineStart(at) }

// skip returns the offset of the first byte from at on that is not in set.
func (l layout) skip(at int, set string) int {
	return len(l) - len(strings.TrimLeft(string(l[at:]), set))
}

// skipBlank is skip, passing comments too.
func (l layout) skipBlank(at int, set string) int {
	for at = l.skip(at, set); at < len(l) && l[at] == '#'; {
		at = l.skip(l.nextLine(at), set)
	}
	return at
}

// wordEnd returns the end of the anchor, alias or tag at at.
func (l layout) wordEnd(at int) int {
	if i := strings.IndexAny(string(l[at:]), whitespace+",]}"); i >= 0 {
		return at + i
	}
	return len(l)
}

// skipProperties returns where a node's value starts, past its anchor and tag.
func (l layout) skipProperties(n *Node) int {
	at := n.start
	for at < len(l) && (l[at] == '&' || l[at] == '!') {
		if at = l.wordEnd(at); n.text != "" || n.style != bare {
			at = l.skip(at, whitespace)
		}
	}
	return at
}

// end returns the offset just past an alias, a scalar or a flow collection.
func (l layout) end(n *Node) int {
	at := l.skipProperties(n)
	switch {
	case at == len(l):
		return at
	case n.alias:
		return l.wordEnd(at)
	case n.style == single || n.style == double:
		return l.quotedEnd(at)
	case n.kind == scalarNode:
		return min(at+len(n.text), len(l))
	}
	if written := n.written(); len(written) > 0 {
		at = l.end(&written[len(written)-1])
	} else {
		at++
	}
	return min(l.skipBlank(at, whitespace+",")+1, len(l))
}

// isOnOneLine reports whether n is a scalar that is written as it reads, within
// one line, in quotes or none.
func (l layout) isOnOneLine(n *Node) bool {
	if n.kind != scalarNode || n.null || strings.Contains(n.text, "\n") {
		return false
	}
	written := string(l[n.start:l.end(n)])
	switch n.style {
	case bare:
		return written == n.text
	case single, double:
		return len(written) == len(n.text)+2 && written[1:len(written)-1] == n.text
	}
	return false
}

func (l layout) quotedEnd(open int) int {
	mark := l[open]
	for at := open + 1; at < len(l); at++ {
		switch {
		case mark == '"' && l[at] == '\\', mark == '\'' && strings.HasPrefix(string(l[at:]), "''"):
			at++
		case l[at] == mark:
			return at + 1
		}
	}
	return len(l)
}

// blockEnd returns the end of the last line of the entry or item that starts at
// start in column indent. Under a key, a list's dashes may share that column.
func (l layout) blockEnd(start, indent int, isEntry bool) int {
	end := l.nextLine(start)
	for at := end; at < len(l); {
		next := l.nextLine(at)
		content := strings.TrimLeft(string(l[at:next]), " ")
		column := next - at - len(content)
		content = strings.TrimRight(content, whitespace)
		isDash := content == "-" || strings.HasPrefix(content, "- ")
		switch {
		case content == "":
		case column > indent, column == indent && isEntry && isDash:
			end = next
		case content[0] != '#':
			return end
		}
		at = next
	}
	return end
}
