package argocd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// helmError restates Helm's error. explain may give keyturn's own words, line
// numbers, and names that it has also found in the chart; nothing else.
func helmError(summary, command string, err error, explain func(message string) string) error {
	if _, own := errors.AsType[programError](err); own {
		return fmt.Errorf("%s: %w", summary, err)
	}
	return withheldError(joinParts(summary, explain(err.Error())), command)
}

var (
	chartFile  = regexp.MustCompile(`cannot load (Chart\.(?:yaml|lock)|values\.yaml|requirements\.(?:yaml|lock))`)
	chartField = regexp.MustCompile(`chart\.metadata\.(apiVersion|name|version|type)\b`)
	subchart   = regexp.MustCompile(`error unpacking subchart (?:tar )?(\S+) in `)

	loadFaults = faults{
		{`Chart\.yaml file is missing`, "there is no Chart.yaml"},
		{`more than one dependency`, "Chart.yaml has two dependencies of one name or alias"},
		{`validation: `, "Chart.yaml is not valid"},
		{`larger than the maximum`, "a file is too large for Helm; list it in .helmignore"},
		{`evaluating symlink`, "a symlink leads nowhere"},
		{`double-star|syntax error in pattern`, ".helmignore has a pattern that Helm does not take, such as **"},
		{`gzip: |archive/tar: `, "the archive is damaged, or is a Git LFS pointer"},
	}
)

// loadError is for the chart in dir, whose path in the repository is name.
func loadError(name, dir string, err error) error {
	return helmError("cannot load the chart in "+describeDirectory(name), "helm template", err, func(message string) string {
		var where string
		entries, _ := os.ReadDir(filepath.Join(dir, "charts"))
		for _, entry := range entries {
			if entry.Name() == submatch(subchart, message) {
				where = "charts/" + entry.Name()
			}
		}
		return joinParts(where, explainLoad(message))
	})
}

func explainLoad(message string) string {
	if file := submatch(chartFile, message); file != "" {
		return joinParts(file, explainYAML(message))
	}
	if field := submatch(chartField, message); field != "" {
		return "Chart.yaml has no valid " + field
	}
	return loadFaults.describe(message)
}

// renderInputs is what a failed render was given.
type renderInputs struct {
	params parameters
	job    templateJob
	chart  *chart.Chart
	layers []valuesLayer
}

var (
	// authorsMessage is how Helm reports a template's own fail or required.
	authorsMessage = regexp.MustCompile(`(?s)^execution error at \([^\n]+?\): (.*)`)
	renderedFile   = regexp.MustCompile(`^YAML parse error on (.+?): `)

	renderFaults = faults{
		{`^failed parsing --set`, `a key of "set" or "setString" does not fit the list or map that is already there`},
		{`^invalid chart apiVersion`, "this version of helm does not know the apiVersion in Chart.yaml"},
		{`^unknown flag`, "this version of helm is too old for one of the parameters"},
		{`type mismatch on`, "the values for a subchart are not a map"},
	}
)

func (in renderInputs) explain(message string) string {
	if explanation := in.explainValues(message); explanation != "" {
		return explanation
	}
	templates := templatesByPath(in.chart, in.chart.Name())
	steps := findSteps(message, templates)
	if text := submatch(authorsMessage, message); text != "" {
		return joinParts(describeSteps(steps), keepAuthorsWords(text, in))
	}
	switch file := submatch(renderedFile, message); {
	case templates[file] != nil:
		return joinParts("the output of "+file, explainYAML(message))
	case strings.HasPrefix(message, "values don't meet"):
		return explainSchema(message, in.chart)
	case strings.HasPrefix(message, "chart requires kubeVersion"):
		return fmt.Sprintf("Chart.yaml asks for Kubernetes %q, not %s", in.chart.Metadata.KubeVersion,
			cmp.Or(in.job.kubeVersion, "the version that Helm assumes without KUBE_VERSION"))
	case len(steps) > 0:
		return joinParts(describeSteps(steps), steps[len(steps)-1].explain())
	}
	return joinParts(renderFaults.describe(message), explainLoad(message))
}

// explainValues finds the values that Helm could not parse. It parses them
// again, since Helm 4 counts lines from the start of each document.
func (in renderInputs) explainValues(message string) string {
	for i, layer := range in.layers {
		if strings.HasPrefix(message, "failed to parse "+in.job.valueFiles[i]) {
			if _, err := layer.documents(); err != nil {
				message = err.Error()
			}
			return joinParts(layer.name+" is not a YAML map", explainYAML(message))
		}
	}
	if submatch(chartFile, message) == chartutil.ValuesfileName {
		for _, layer := range defaultValues(in.chart) {
			if _, err := layer.documents(); err != nil {
				return joinParts(layer.name, explainYAML(err.Error()))
			}
		}
	}
	return ""
}

// templatesByPath holds each template under every name that Helm may give it.
func templatesByPath(c *chart.Chart, prefix string) map[string]*chart.File {
	templates := map[string]*chart.File{}
	for _, template := range c.Templates {
		templates[path.Join(prefix, template.Name)] = template
	}
	for _, sub := range c.Dependencies() {
		names := []string{sub.Name()}
		for _, dep := range c.Metadata.Dependencies {
			if dep.Name == sub.Name() && dep.Alias != "" {
				names = append(names, dep.Alias)
			}
		}
		for _, name := range names {
			for key, template := range templatesByPath(sub, path.Join(prefix, "charts", name)) {
				templates[key] = template
			}
		}
	}
	return templates
}

// step is a line of a template that an error passed through.
type step struct {
	// position is FILE:LINE, and source is that line.
	position, source string
	// rest is the message from there on.
	rest string
}

var lineNumber = regexp.MustCompile(`:(\d+)`)

// findSteps lists the positions in a message that are lines of the chart, outermost first.
func findSteps(message string, templates map[string]*chart.File) (steps []step) {
	// Under tpl a value is the template, so all that follows comes from it.
	if before, _, found := strings.Cut(message, callingTpl); found {
		message = before + callingTpl
	}
	for _, span := range lineNumber.FindAllStringSubmatchIndex(message, -1) {
		// The longest, since a subchart may have its parent's name.
		var file string
		for name := range templates {
			if len(name) > len(file) && strings.HasSuffix(message[:span[0]], name) {
				file = name
			}
		}
		if file == "" {
			continue
		}
		lines := bytes.Split(templates[file].Data, []byte("\n"))
		if line, err := strconv.Atoi(message[span[2]:span[3]]); err == nil && line >= 1 && line <= len(lines) {
			steps = append(steps, step{fmt.Sprintf("%s:%d", file, line), string(lines[line-1]), message[span[1]:]})
		}
	}
	return steps
}

// describeSteps names where the fault is, and the template that was being rendered.
func describeSteps(steps []step) string {
	switch len(steps) {
	case 0:
		return ""
	case 1:
		return steps[0].position
	}
	return steps[len(steps)-1].position + ", from " + steps[0].position
}

const callingTpl = "error calling tpl"

var (
	fieldPath    = regexp.MustCompile(`^:\d+:?\s+executing "[^"\n]*" at <(\$?\w*(?:\.\w+)+)>`)
	functionCall = regexp.MustCompile(`error calling (\w+)`)
	identifier   = regexp.MustCompile(`\w+`)

	templateFaults = faults{
		{callingTpl, "the text given to tpl does not render"},
		{`^\): function "`, "it calls a function that this version of Helm does not have"},
		{`^(:\d+)?\): `, "the template's syntax is wrong"},
		{`no template "|template "[^\n]*" not defined`, "it includes a template that is not defined"},
		{`nested reference`, "a template includes itself without end"},
		{`nil pointer|untyped nil|invalid value; expected`, "a value that it needs is not set"},
		{`wrong type|can't (evaluate|iterate|index)|incompatible types|invalid type|; found |interface conversion`, "a value is of the wrong type"},
		{`wrong number of args`, "a function is given the wrong number of arguments"},
	}
)

// explain gives the class of the fault. It names a field or a function only if the line does.
func (s step) explain() string {
	class := templateFaults.describe(s.rest)
	if field := submatch(fieldPath, s.rest); field != "" && strings.Contains(s.source, field) {
		return joinParts(field, class)
	}
	if function := submatch(functionCall, s.rest); class == "" && slices.Contains(identifier.FindAllString(s.source, -1), function) {
		return "the function " + function + " failed"
	}
	return class
}
