package stream

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
)

const (
	startMarker = "---"
	endMarker   = "..."
	whitespace  = " \t\r\n"
)

// split cuts a file into documents without parsing it. Unless the file is to be
// joined to others, their parts add up to its text. It stops once past maxDocuments.
func split(file, text string, joined bool) []*document {
	text, hadMark := strings.CutPrefix(text, byteOrderMark)
	documents := splitJSON(text)
	if documents == nil {
		documents = splitYAML(text)
	}
	if documents == nil {
		documents = []*document{{}} // to carry the byte order mark
	}
	line, number := 1, 0
	for i, d := range documents {
		if d.head != "" || !isBlank(d.body) {
			number++
		}
		d.file, d.number = file, number
		d.line = line + strings.Count(d.head, "\n")
		line = d.line + strings.Count(d.body, "\n") + strings.Count(d.tail, "\n")
		if joined {
			d.joined = i == 0 || d.concatenated
			d.concatenated = false
		} else if i == 0 && hadMark {
			d.mark, d.whole = byteOrderMark, byteOrderMark+d.whole
		}
	}
	return documents
}

// splitJSON cuts JSON objects that follow one another with no marker, as jq
// prints them. It returns nil for any other text.
func splitJSON(text string) []*document {
	if !opensWithBrace(text) {
		return nil
	}
	var documents []*document
	decoder := json.NewDecoder(strings.NewReader(text))
	for start := 0; ; {
		if err := decoder.Decode(&struct{}{}); errors.Is(err, io.EOF) || len(documents) > maxDocuments {
			return documents
		} else if err != nil {
			return nil
		}
		rest := strings.TrimLeft(text[decoder.InputOffset():], whitespace)
		end := len(text) - len(rest)
		documents = append(documents, &document{whole: text[start:end], body: text[start:end], concatenated: true})
		start = end
	}
}

func splitYAML(text string) []*document {
	var documents []*document
	head, body := 0, 0 // where the current document and its body start
	finish := func(tail, end int) {
		if end > head {
			documents = append(documents, &document{whole: text[head:end], head: text[head:body], body: text[body:tail], tail: text[tail:end]})
		}
		head, body = end, end
	}
	for at := 0; at < len(text) && len(documents) <= maxDocuments; {
		end := lineEnd(text, at)
		line := text[at:end]
		if rest, found := strings.CutPrefix(line, startMarker); found && (rest == "" || strings.ContainsAny(rest[:1], whitespace+"#")) {
			finish(at, at)
			body = end
			if !isBlank(rest) { // as in "--- {a: b}"
				body = end - len(strings.TrimLeft(rest, " \t"))
			} else if strings.HasPrefix(text[end:], byteOrderMark) { // files joined by cat
				body += len(byteOrderMark)
			}
		} else if rest, found := strings.CutPrefix(line, endMarker); found && !strings.HasPrefix(rest, "#") && isBlank(rest) {
			finish(at, end)
		}
		at = end
	}
	finish(len(text), len(text))
	return documents
}

// lineEnd returns the offset just past the line that holds at.
func lineEnd(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

// preamble returns the comments, directives and empty lines that open a text.
func preamble(text string) string {
	at := 0
	for line := range strings.Lines(text) {
		content := strings.Trim(line, whitespace)
		isDirective := strings.HasPrefix(line, "%YAML ") || strings.HasPrefix(line, "%TAG ")
		// YAML ends a comment at any of these, so content could hide behind one.
		if (content != "" && content[0] != '#' && !isDirective) || strings.ContainsAny(content, otherLineBreaks) {
			break
		}
		at += len(line)
	}
	return text[:at]
}

// otherLineBreaks end a line for YAML 1.1, as "\n" does.
const otherLineBreaks = "\r\u0085\u2028\u2029"

func isBlank(text string) bool { return len(preamble(text)) == len(text) }

// isCRD recognises a CustomResourceDefinition from its unindented lines.
func isCRD(body string) bool {
	const kindLine = "kind: CustomResourceDefinition"
	found := false
	for line := range strings.Lines(body) {
		switch {
		case line[0] == ' ':
		case strings.HasPrefix(line, "kind"):
			if found = strings.TrimRight(line, whitespace) == kindLine; !found {
				return false
			}
		case strings.IndexByte(`"'<?*&!{[`, line[0]) >= 0: // could spell another kind
			return false
		}
	}
	return found
}
