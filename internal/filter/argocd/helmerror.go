package argocd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

func helmError(doing, redacted string) error {
	return fmt.Errorf("helm cannot %s: %s%s", doing, redacted, whyHidden(redacted, "helm template"))
}

// authorsMessage is how Helm reports a template's own fail or required.
var authorsMessage = regexp.MustCompile(`(?s)^(execution error at \([^()\s]+\): )(.*)`)

func redactRenderError(message string, c *chart.Chart, values chartutil.Values) string {
	if parts := authorsMessage.FindStringSubmatch(message); parts != nil {
		return parts[1] + keepAuthorsWords(parts[2], c, values)
	}
	// Under tpl a value is the template, so even the names in what follows come from it.
	const tpl = "error calling tpl"
	if before, _, found := strings.Cut(message, tpl); found {
		return helmRedactor.redact(before+tpl) + ": " + hidden
	}
	return helmRedactor.redact(message)
}

var word = regexp.MustCompile("[^\\s\"'`]+")

// keepAuthorsWords keeps a chart's own explanation, which is the most useful
// error there is, without whatever it formatted into it: a word stays only if
// the templates have it, and it is not a value.
func keepAuthorsWords(message string, c *chart.Chart, values chartutil.Values) string {
	written := map[string]bool{"": true}
	texts := appendTexts(nil, values.AsMap())
	for queue := []*chart.Chart{c}; len(queue) > 0; queue = append(queue[1:], queue[0].Dependencies()...) {
		texts = appendTexts(texts, queue[0].Values)
		for _, template := range queue[0].Templates {
			for _, w := range word.FindAllString(unescape.Replace(string(template.Data)), -1) {
				written[bare(w)] = true
			}
		}
	}
	// Longest first, so that a value inside another does not break that one up.
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	isValue := map[string]bool{}
	for _, text := range texts {
		if word.FindString(text) != text {
			message = strings.ReplaceAll(message, text, hidden)
		} else if bare(text) != "" {
			isValue[bare(text)] = true
		}
	}
	return strings.TrimSpace(word.ReplaceAllStringFunc(message, func(w string) string {
		if written[bare(w)] && !isValue[bare(w)] {
			return w
		}
		return hidden
	}))
}

var unescape = strings.NewReplacer(`\n`, " ", `\t`, " ", `\"`, " ")

// bare is a word without the punctuation of the sentence around it.
func bare(w string) string { return strings.Trim(w, ".,:;()") }

// appendTexts adds every string that is not blank in a tree of values.
func appendTexts(texts []string, tree any) []string {
	switch tree := tree.(type) {
	case map[string]any:
		for _, child := range tree {
			texts = appendTexts(texts, child)
		}
	case []any:
		for _, child := range tree {
			texts = appendTexts(texts, child)
		}
	case string:
		if text := strings.TrimSpace(tree); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
