package stream

import (
	"fmt"
	"regexp"
	"sort"
	"strings"

	"keyturn.dev/keyturn/internal/shared/lazy"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// Place says where something stands in the input. Any part may be unknown.
type Place struct {
	File       string
	Document   int
	Source     string
	Kind, Name string
	Line       int
}

// String gives `app.yaml, document 7 (redis/templates/secret.yaml), Secret "db", line 12`.
func (p Place) String() string {
	var parts []string
	if p.File != "" {
		parts = append(parts, Printable(p.File))
	}
	if p.Document > 0 {
		document := fmt.Sprintf("document %d", p.Document)
		if p.Source != "" {
			document += " (" + Printable(p.Source) + ")"
		}
		parts = append(parts, document)
	}
	if p.Kind != "" && p.Name != "" {
		parts = append(parts, fmt.Sprintf("%s %q", Printable(p.Kind), p.Name))
	} else if p.Kind != "" {
		parts = append(parts, Printable(p.Kind))
	}
	if p.Line > 0 {
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	}
	return strings.Join(parts, ", ")
}

// Printable returns text from the input as a message may show it.
func Printable(text string) string { return printable.Text(text) }

// Error is a problem with the input. It never holds a Secret's value.
type Error struct {
	Place
	Problem string
}

func (e *Error) Error() string {
	if place := e.String(); place != "" {
		return place + ": " + e.Problem
	}
	return e.Problem
}

func (d *document) place(offset int) Place {
	if d.lineStarts == nil {
		for at := 0; at < len(d.body); at = lineEnd(d.body, at) {
			d.lineStarts = append(d.lineStarts, at)
		}
	}
	line := d.line + max(sort.SearchInts(d.lineStarts, offset+1)-1, 0)
	return Place{File: d.file, Document: d.number, Source: d.source(), Line: line}
}

var (
	kindLine      = lazy.Regexp(`(?m)^kind: *["']?(\w+)["']?\s*$`)
	metadataBlock = lazy.Regexp(`(?m)^metadata:\s*?\n(( +).*\n(?: .*\n)*)`)
)

// errorAt reports on a document that did not parse, so it guesses the kind and
// the name from the text.
func (d *document) errorAt(offset int, problem string) error {
	place := d.place(offset)
	opening := d.body[:min(len(d.body), searchedBytes)]
	if kind := kindLine().FindStringSubmatch(opening); kind != nil {
		place.Kind = kind[1]
	}
	if block := metadataBlock().FindStringSubmatch(opening); block != nil {
		nameLine := regexp.MustCompile(`(?m)^` + block[2] + `name: *["']?([\w.-]+)["']?\s*$`)
		if name := nameLine.FindStringSubmatch(block[1]); name != nil {
			place.Name = name[1]
		}
	}
	return &Error{place, problem}
}
