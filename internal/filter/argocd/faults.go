package argocd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// faults tells the class of an error from Helm, kustomize or a YAML parser.
// They all quote their input, and everyone who can see an app sees its errors.
// So their messages are never passed on: they only choose among keyturn's own
// sentences, and a message that is not recognised gives none.
type faults []struct{ sign, sentence string }

// describe returns the sentence of the first sign, a regular expression, that the message has.
func (f faults) describe(message string) string {
	for _, fault := range f {
		if regexp.MustCompile(fault.sign).MatchString(message) {
			return fault.sentence
		}
	}
	return ""
}

var yamlFaults = faults{
	{`unknown anchor`, "an alias has no anchor; quote a value that starts with *"},
	{`already (defined|set)`, "a key is repeated"},
	{`cannot unmarshal (string|number|array|object|bool|!!)`, "a value is of the wrong type"},
	{`(yaml|json): |invalid character|unexpected EOF|YAML|Yaml`, "the syntax is not valid YAML or JSON"},
}

var yamlLine = regexp.MustCompile(`yaml: (?:unmarshal errors:\s+)?(line \d+):`)

// explainYAML gives the line and the class of a parser's error.
func explainYAML(message string) string {
	return joinParts(submatch(yamlLine, message), yamlFaults.describe(message))
}

// submatch returns the first group of the first match, if there is one.
func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// joinParts joins those parts of a message that are known.
func joinParts(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// withheldError ends a message with the way to see the original.
func withheldError(message, command string) error {
	return fmt.Errorf("%s (run `%s` in a checkout for the whole message, which could quote a Secret)", message, command)
}
