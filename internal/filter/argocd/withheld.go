package argocd

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
)

// Helm, kustomize and YAML parsers all quote their input, and everyone who can see
// an app sees its errors. So their messages are never passed on. They are only
// searched for a line's number, and for the name of a file that is known to exist.

// withheldError says what failed and where, and how to see the original message.
func withheldError(summary, where, command string) error {
	return fmt.Errorf("%s; run `%s` in a checkout for the message, which could quote a Secret", joinParts(summary, where), command)
}

// helmError restates Helm's error, at the place that locate finds in it.
func helmError(summary, command string, err error, locate func(message string) string) error {
	if _, own := errors.AsType[programError](err); own {
		return fmt.Errorf("%s: %w", summary, err)
	}
	return withheldError(summary, locate(err.Error()), command)
}

// joinParts joins those parts of a message that are known.
func joinParts(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

var yamlLinePattern = regexp.MustCompile(`yaml: (?:unmarshal errors:\s+)?(line \d+):`)

// yamlLine returns "line 7" for a YAML parser's message, or "".
func yamlLine(message string) string {
	if match := yamlLinePattern.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}

// loadError is for the chart in dir, whose path in the repository is name.
func loadError(name, dir string, err error) error {
	return helmError("cannot load the chart in "+describeDirectory(name), "helm template", err, func(message string) string {
		words := strings.Fields(strings.ReplaceAll(message, ":", " "))
		for _, sub := range []string{"charts", "."} {
			entries, _ := os.ReadDir(filepath.Join(dir, sub))
			if at := slices.IndexFunc(entries, func(entry os.DirEntry) bool { return slices.Contains(words, entry.Name()) }); at >= 0 {
				return joinParts(path.Join(sub, entries[at].Name()), yamlLine(message))
			}
		}
		return ""
	})
}

// locateInRender finds the template or the values that a render failed on.
func locateInRender(message string, job templateJob, loaded *chart.Chart, layers []valuesLayer) string {
	// Under tpl a value is the template, so all that follows comes from it.
	message, _, _ = strings.Cut(message, "error calling tpl")
	templates := templatesByPath(loaded, loaded.Name())
	for name := range templates {
		if strings.HasPrefix(message, "YAML parse error on "+name+":") {
			return joinParts("the output of "+name, yamlLine(message))
		}
	}
	if line := innermostLine(message, templates); line != "" {
		return line
	}
	if strings.HasPrefix(message, "values don't meet") {
		return "values.schema.json"
	}
	// The values are parsed again, since Helm 4 counts lines from the start of each document.
	for i, layer := range slices.Concat(layers, defaultValues(loaded)) {
		if _, err := layer.documents(); err != nil {
			return joinParts(layer.name, yamlLine(err.Error()))
		} else if i < len(layers) && strings.Contains(message, job.valueFiles[i]) {
			return layer.name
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
			maps.Copy(templates, templatesByPath(sub, path.Join(prefix, "charts", name)))
		}
	}
	return templates
}

var lineNumber = regexp.MustCompile(`:(\d+)`)

// innermostLine returns the last FILE:LINE in a message that is a line of the chart, or "".
func innermostLine(message string, templates map[string]*chart.File) string {
	for _, span := range slices.Backward(lineNumber.FindAllStringSubmatchIndex(message, -1)) {
		var file string // the longest, since a subchart may have its parent's name
		for name := range templates {
			if len(name) > len(file) && strings.HasSuffix(message[:span[0]], name) {
				file = name
			}
		}
		line, err := strconv.Atoi(message[span[2]:span[3]])
		if file != "" && err == nil && line <= bytes.Count(templates[file].Data, []byte("\n"))+1 {
			return fmt.Sprintf("%s:%d", file, line)
		}
	}
	return ""
}
