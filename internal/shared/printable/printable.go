// Package printable makes text from manifests or from a cluster safe to show on a terminal.
package printable

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Text escapes line breaks and control characters, so that the text stays on one
// line and cannot drive a terminal.
func Text(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	escaped := strconv.Quote(text)
	return escaped[1 : len(escaped)-1]
}

// JSON writes a report with indentation. Beyond what JSON demands, it escapes
// every character that could drive a terminal or reorder a line.
func JSON[T any](report T) (string, error) {
	var plain strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return "", err
	}
	// The encoder has escaped the line breaks within strings, and puts no other such character outside one.
	isUnsafe := func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }
	if !strings.ContainsFunc(plain.String(), isUnsafe) {
		return plain.String(), nil
	}
	var out strings.Builder
	for _, r := range plain.String() {
		if !isUnsafe(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String(), nil
}
