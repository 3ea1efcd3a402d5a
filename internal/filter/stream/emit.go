package stream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// emitter writes new nodes in the manner of the document that they join. The
// library's encoder cannot start mid-line or inside brackets, nor write JSON.
type emitter struct {
	newline string
	step    int    // spaces for each level of a block; 0 means 2
	json    bool   // quote every string
	tab     string // one level of indented JSON, or "" to keep it on one line
}

func (d *document) emitter() emitter {
	e := emitter{newline: d.newline(), step: 2}
	written := d.root.written()
	if len(written) == 0 {
		return e
	}
	text, first := layout(d.body), &written[0]
	e.json = d.root.style == flow && first.style == double
	if indent := d.body[text.lineStart(first.start):first.start]; d.json && strings.Trim(indent, " \t") == "" {
		e.tab = indent
	}
	if key, metadata := d.root.entry("metadata"); key != nil && metadata.style == bare && len(metadata.children) > 0 {
		if step := text.column(metadata.written()[0].start) - text.column(key.start); step > 0 {
			e.step = step
		}
	}
	return e
}

// block returns a collection as whole lines.
func (e emitter) block(n *Node, indent int) string {
	var out strings.Builder
	e.step = max(e.step, 2)
	e.writeBlock(&out, n, indent, false)
	return out.String()
}

// writeBlock leaves out the first line's indentation if it follows a dash.
func (e emitter) writeBlock(out *strings.Builder, n *Node, indent int, afterDash bool) {
	for i := 0; i < len(n.children); i++ {
		if i > 0 || !afterDash {
			out.WriteString(strings.Repeat(" ", indent))
		}
		child := &n.children[i]
		if n.kind == listNode {
			out.WriteString("- ")
			if len(child.children) > 0 {
				e.writeBlock(out, child, indent+2, true)
			} else {
				out.WriteString(e.inline(child, false) + e.newline)
			}
			continue
		}
		out.WriteString(e.inline(child, false))
		out.WriteByte(':')
		i++
		e.writeValue(out, &n.children[i], indent)
	}
}

func (e emitter) writeValue(out *strings.Builder, value *Node, indent int) {
	switch {
	case len(value.children) > 0:
		out.WriteString(e.newline)
		if value.kind == mappingNode {
			indent += e.step
		}
		e.writeBlock(out, value, indent, false)
	case value.style == auto && suitsLiteral(value.text):
		text, endsLine := strings.CutSuffix(value.text, "\n")
		out.WriteString(" |")
		if !endsLine {
			out.WriteByte('-')
		}
		out.WriteString(e.newline)
		for line := range strings.SplitSeq(text, "\n") {
			if line != "" {
				out.WriteString(strings.Repeat(" ", indent+e.step) + line)
			}
			out.WriteString(e.newline)
		}
	default:
		out.WriteByte(' ')
		out.WriteString(e.inline(value, false))
		out.WriteString(e.newline)
	}
}

// inline returns a node on one line.
func (e emitter) inline(n *Node, inFlow bool) string {
	switch {
	case n.kind == mappingNode:
		return "{" + strings.Join(e.flowParts(n, ""), ", ") + "}"
	case n.kind == listNode:
		return "[" + strings.Join(e.flowParts(n, ""), ", ") + "]"
	case n.style == bare, n.style == auto && !e.json && suitsPlain(n.text, inFlow):
		return n.text
	}
	return quote(n.text)
}

// flowParts returns the entries or items of a collection, each as flow does.
func (e emitter) flowParts(n *Node, gap string) []string {
	var parts []string
	for key, value := range n.entries() {
		parts = append(parts, e.inline(key, true)+": "+e.flow(value, gap))
	}
	for i := 0; n.kind == listNode && i < len(n.children); i++ {
		parts = append(parts, e.flow(&n.children[i], gap))
	}
	return parts
}

// flow returns a node for a place in brackets that follows gap. JSON is
// indented if gap starts a line.
func (e emitter) flow(n *Node, gap string) string {
	text := e.inline(n, true)
	indent, startsLine := strings.CutPrefix(gap, e.newline)
	var indented bytes.Buffer
	if e.tab == "" || !startsLine || json.Indent(&indented, []byte(text), indent, e.tab) != nil {
		return text
	}
	return strings.ReplaceAll(indented.String(), "\n", e.newline)
}

// encodeJSON returns a whole document of JSON.
func (d *document) encodeJSON(n *Node) string {
	e := d.emitter()
	e.json = true
	return e.flow(n, e.newline) + e.newline
}

// suitsPlain reports whether every YAML reader takes text, unquoted, as that string.
func suitsPlain(text string, inFlow bool) bool {
	if text == "" || isKeyword(text) || strings.HasSuffix(text, " ") {
		return false
	}
	for i, c := range []byte(text) {
		isAlphanumeric := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9'
		if !isAlphanumeric && (i == 0 || strings.IndexByte("-_./=+ ,", c) < 0 || (c == ',' && inFlow)) {
			return false
		}
	}
	// No way of writing a number or a date uses these letters.
	return text[0] > '9' || strings.ContainsAny(text, "ghijklmnqrsuvwy")
}

// suitsLiteral reports whether text has lines, and survives as a | block even
// where a host trims the white space around a document.
func suitsLiteral(text string) bool {
	if !strings.Contains(text, "\n") || strings.ContainsAny(text[:1], whitespace) || strings.HasSuffix(text, "\n\n") {
		return false
	}
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimRight(line, whitespace) != line || !isPrintable(strings.ReplaceAll(line, "\t", "")) {
			return false
		}
	}
	return true
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// quote returns a string that YAML and JSON both read as text.
func quote(text string) string {
	var out strings.Builder
	out.Grow(len(text) + 2)
	out.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r <= 0xFFFF && !unicode.IsPrint(r):
			fmt.Fprintf(&out, `\u%04X`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('"')
	return out.String()
}
