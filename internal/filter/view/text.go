// Package view shows a filter's report, or a diff, to people: as a table, a
// Mermaid diagram or Markdown. Names from the input stay text in each.
package view

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"keyturn.dev/keyturn/internal/filter/stream"
)

const (
	width = 100
	// maxNameColumn is as wide as the first column gets. A longer name has a line to itself.
	maxNameColumn = 40
	gutter        = 2
)

// colour is the parameter of an ANSI escape sequence.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	green  colour = "32"
	yellow colour = "33"
)

// row is a name, one word of verdict, and paragraphs that wrap.
type row struct {
	name, verdict string
	colour        colour
	details       []string
}

// page is text for a terminal.
type page struct {
	strings.Builder
	coloured bool
}

func (p *page) paint(c colour, text string) string {
	if !p.coloured || c == plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// paragraph starts a new part of the page.
func (p *page) paragraph(text string) {
	p.gap()
	for _, line := range wrap(text, width) {
		p.WriteString(line + "\n")
	}
}

func (p *page) gap() {
	if p.Len() > 0 {
		p.WriteString("\n")
	}
}

// table writes nothing if there are no rows.
func (p *page) table(name, verdict, details string, rows []row) {
	if len(rows) == 0 {
		return
	}
	rows = append([]row{{name: name, verdict: verdict, details: []string{details}}}, rows...)
	nameWidth, verdictWidth := 0, 0
	for i := range rows {
		rows[i].name = stream.Printable(rows[i].name)
		if n := utf8.RuneCountInString(rows[i].name); n <= maxNameColumn {
			nameWidth = max(nameWidth, n+gutter)
		}
		verdictWidth = max(verdictWidth, len(rows[i].verdict)+gutter)
	}
	p.gap()
	for i, r := range rows {
		if utf8.RuneCountInString(r.name) > maxNameColumn {
			p.WriteString(r.name + "\n")
			r.name = ""
		}
		text := fmt.Sprintf("%-*s%s%*s", nameWidth, r.name, p.paint(r.colour, r.verdict), verdictWidth-len(r.verdict), "")
		text = strings.TrimRight(text+indented(r.details, nameWidth+verdictWidth), " ")
		if i == 0 {
			text = p.paint(bold, text)
		}
		p.WriteString(text + "\n")
	}
}

// indented wraps paragraphs in the last column, which starts at indent. A name
// that is too long for it juts out to the left, so that it can still be copied.
func indented(paragraphs []string, indent int) string {
	var out strings.Builder
	for i, paragraph := range paragraphs {
		for j, line := range wrap(paragraph, width-indent) {
			room := max(width-utf8.RuneCountInString(line), 0)
			if i+j > 0 || room < indent {
				out.WriteString("\n" + strings.Repeat(" ", min(indent, room)))
			}
			out.WriteString(line)
		}
	}
	return out.String()
}

// wrap breaks text at spaces.
func wrap(text string, columns int) []string {
	var lines []string
	for word := range strings.FieldsSeq(stream.Printable(text)) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= columns {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// namer puts the namespace before a name, if there is more than one to tell apart.
type namer map[string]bool

func (n namer) name(namespace, name string) string {
	if len(n) < 2 || namespace == "" {
		return name
	}
	return namespace + ":" + name
}

// secretName leaves out the kind of a Secret.
func secretName(kind, name string) string {
	if kind == "Secret" {
		return name
	}
	return kind + "/" + name
}
