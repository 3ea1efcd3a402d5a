package argocd

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// hidden stands for text that was taken out of a message.
const hidden = "[...]"

var word = regexp.MustCompile("[^\\s\"'`]+")

// keepAuthorsWords keeps a chart's own explanation, which is the most useful
// error there is, without whatever it formatted into it: a word stays only if
// the templates have it, and it is not a value.
func keepAuthorsWords(message string, in renderInputs) string {
	written := map[string]bool{"": true}
	for _, c := range withSubcharts(in.chart) {
		for _, template := range c.Templates {
			for _, w := range word.FindAllString(unescape.Replace(string(template.Data)), -1) {
				written[bare(w)] = true
			}
		}
	}
	texts := in.valueTexts()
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

// valueTexts lists every value that could be a password, overridden or not.
func (in renderInputs) valueTexts() (texts []string) {
	for _, layer := range slices.Concat(in.layers, defaultValues(in.chart)) {
		documents, _ := layer.documents()
		for _, document := range documents {
			texts = appendTexts(texts, document)
		}
	}
	for _, value := range slices.Concat(slices.Collect(maps.Values(in.params.set)), slices.Collect(maps.Values(in.params.setString))) {
		texts = append(append(texts, value), strings.Split(strings.Trim(value, "{}"), ",")...)
	}
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return slices.DeleteFunc(texts, plainSetting.MatchString)
}

// plainSetting is a blank, a switch or a count, which a sentence such as "at least 1" needs.
var plainSetting = regexp.MustCompile(`^(|true|false|null|\d{1,3})$`)

func appendTexts(texts []string, node *yaml.Node) []string {
	if node.Kind == yaml.ScalarNode {
		return append(texts, node.Value)
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			texts = appendTexts(texts, child)
		}
	}
	return texts
}
