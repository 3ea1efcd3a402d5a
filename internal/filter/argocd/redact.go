package argocd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// hidden stands for text that was taken out of a message.
const hidden = "[...]"

// redactor makes a library's message fit for Argo CD's UI and logs. Helm,
// kustomize and the YAML parsers all quote their input, and in a broken file
// there is no telling which part is secret. So it keeps only what is known to
// be harmless, and a message that it has never seen comes out blank, not leaky.
type redactor struct {
	// phrases are a library's own words, with at most a name or a position in them.
	phrases []*regexp.Regexp
	// names are paths.
	names []string
}

func newRedactor(phrases ...[]string) redactor {
	var r redactor
	for _, phrase := range slices.Concat(phrases...) {
		r.phrases = append(r.phrases, regexp.MustCompile(phrase))
	}
	return r
}

func (r redactor) with(names []string) redactor {
	r.names = names
	return r
}

// between is what may separate two harmless pieces and be harmless too.
var between = regexp.MustCompile(`^[\s:;,.'"()<>-]*$`)

func (r redactor) redact(message string) string {
	keep := make([]bool, len(message))
	for _, phrase := range r.phrases {
		for _, span := range phrase.FindAllStringIndex(message, -1) {
			fill(keep[span[0]:span[1]])
		}
	}
	for _, span := range pathLike.FindAllStringIndex(message, -1) {
		if slices.Contains(r.names, message[span[0]:span[1]]) {
			fill(keep[span[0]:span[1]])
		}
	}

	var out strings.Builder
	for start, end := 0, 0; start < len(message); start = end {
		for end < len(message) && keep[end] == keep[start] {
			end++
		}
		if run := message[start:end]; keep[start] || between.MatchString(run) {
			out.WriteString(run)
		} else {
			out.WriteString(elide(run))
		}
	}
	return strings.TrimSpace(out.String())
}

var pathLike = regexp.MustCompile(`(?:https?://[\w.:-]+)?[^\s'":,()\[\]]+`)

func fill(keep []bool) {
	for i := range keep {
		keep[i] = true
	}
}

var leadIn, leadOut = regexp.MustCompile(`^['")]?:?\s*`), regexp.MustCompile(`:?\s*$`)

// elide replaces a run of text, but for what joins it to its neighbours.
func elide(run string) string {
	return leadIn.FindString(run) + hidden + leadOut.FindString(run)
}

// whyHidden ends a redacted message with the way to see all of it.
func whyHidden(message, command string) string {
	if !strings.Contains(message, hidden) {
		return ""
	}
	return fmt.Sprintf(" (%s could quote a Secret; run `%s` in a checkout to see it)", hidden, command)
}
