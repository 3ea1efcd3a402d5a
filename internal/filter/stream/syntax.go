package stream

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sort"
	"strconv"
	"strings"

	"keyturn.dev/keyturn/internal/shared/lazy"
)

// searchedBytes bounds the work of describing a broken document.
const searchedBytes = 1 << 20

var parserMessage = lazy.Regexp(`^(?:yaml: )?(?:line (\d+): )?(.*)`)

// hint gives the way out where some text is found.
type hint struct{ text, wayOut string }

// slips are looked for in the lines at fault. They are hard to see in an editor.
var slips = []hint{
	{"\n\t", "indent with spaces, not tabs"},
	{"\u00a0", "replace the no-break space there with an ordinary one"},
	{"\r", "end lines with LF or CRLF, not with CR alone"},
	{"\n```", "take out the Markdown fence"},
}

// advice is looked for in the parser's message.
var advice = []hint{
	{"tab character", "indent with spaces"},
	{"cannot start any token", "indent with spaces, and quote a value that starts with @, ` or %"},
	{"UTF-8", "save the file as UTF-8"},
	{"Unicode", "save the file as UTF-8"},
	{"control characters", "save the file as UTF-8, and put binary values in base64"},
	{"end of stream", "close the quote"},
	{"escape", "double the backslash, or use single quotes"},
	{"hexdecimal", "double the backslash, or use single quotes"},
	{"expected ','", "close the bracket, or add the missing comma"},
	{"document", "put a line with only --- between documents"},
	{"alias", "define the anchor earlier in this document, or quote a value that starts with *"},
	{"mapping values", `check the indentation, and quote a value that holds ": "`},
}

// splitList is the only cause under Helm 4, which has parsed each document before.
const splitList = "Helm 4 splits a List into its items for any post-renderer, so they cannot share an anchor; write the value out in each item"

func syntaxFault(text string, err error) *fault {
	match := parserMessage().FindStringSubmatch(err.Error())
	message := match[2]
	if f := jsonFault(text); f != nil && !strings.Contains(message, "max depth") {
		return f
	}
	var ends []int
	for at := 0; at < len(text); {
		at = lineEnd(text, at)
		ends = append(ends, at)
	}
	// The parser names the line where the enclosing block starts, or none. The
	// shortest run of lines that fails the same way ends on the line at fault.
	line, _ := strconv.Atoi(match[1])
	if len(text) <= searchedBytes {
		line = 1 + sort.Search(len(ends), func(i int) bool {
			_, shorter := decodeYAML(text[:ends[i]])
			return shorter != nil && shorter.Error() == err.Error()
		})
	}
	line = min(max(line, 1), len(ends))
	f := &fault{offset: ends[line-1] - 1}
	if strings.Contains(message, "max depth") {
		f.problem = tooDeep
		return f
	}
	if strings.Contains(message, "anchor") { // the only message that quotes the input
		message = "an alias has no anchor"
		if strings.Contains(text, HelmFilename) {
			f.problem = "bad YAML: " + message + "; " + splitList
			return f
		}
	}
	// The cause is often on the line before the one where parsing stops.
	nearby := text[:ends[line-1]]
	if line > 2 {
		nearby = nearby[ends[line-3]:]
	}
	f.problem = fmt.Sprintf("bad YAML: %s; %s", message, wayOut(message, nearby))
	return f
}

func wayOut(message, nearby string) string {
	for _, s := range slips {
		if strings.Contains("\n"+strings.ReplaceAll(undoubled(nearby), "\r\n", "\n"), s.text) {
			return s.wayOut
		}
	}
	for _, a := range advice {
		if strings.Contains(message, a.text) {
			return a.wayOut
		}
	}
	return "check the indentation and the quoting there"
}

// jsonFault says where text stops being JSON, if it starts as JSON does; else nil.
// The decoder's own message would quote the text.
func jsonFault(text string) *fault {
	inside, _ := strings.CutPrefix(strings.TrimLeft(text, whitespace), "{")
	if !opensWithBrace(text) || !strings.HasPrefix(strings.TrimLeft(inside, whitespace), `"`) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	var err error
	for err == nil {
		err = decoder.Decode(&struct{}{})
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	offset := len(text) - 1
	if bad, found := errors.AsType[*json.SyntaxError](err); found {
		offset = int(bad.Offset) - 1
	}
	return &fault{offset, "bad JSON; check the commas, quotes and brackets there, and take out any comment"}
}
