package argocd

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v3/pkg/chart"
)

// checkSchemas refuses a values.schema.json that refers to a file. Helm looks
// for it from the root of the file system, never in the chart.
func checkSchemas(c *chart.Chart) error {
	if file := fileInSchema(c.Schema); file != "" {
		return fmt.Errorf("%s/values.schema.json: %w", c.ChartFullPath(), outsideError{path: file})
	}
	for _, subchart := range c.Dependencies() {
		if err := checkSchemas(subchart); err != nil {
			return err
		}
	}
	return nil
}

// fileInSchema compiles the schema as Helm does, to see what Helm would load.
// Whatever else is wrong with it is Helm's to report.
func fileInSchema(schema []byte) string {
	const location = "file:///values.schema.json"
	var loader fileSpotter
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(&loader)
	if doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema)); err == nil && compiler.AddResource(location, doc) == nil {
		_, _ = compiler.Compile(location)
	}
	return loader.file
}

// fileSpotter is a schema loader that loads nothing.
type fileSpotter struct{ file string }

func (s *fileSpotter) Load(url string) (any, error) {
	if strings.HasPrefix(strings.ToLower(url), "file:") {
		s.file = url
	}
	return true, nil
}

var (
	schemaViolation = regexp.MustCompile(`(?m)^ *- at '(.*?)': (.*)|^(\S+):$`)
	quotedName      = regexp.MustCompile(`'([^']+)'`)
	jsonKey         = regexp.MustCompile(`"([^"\\]+)"\s*:`)
	requiredList    = regexp.MustCompile(`"required"\s*:\s*\[[^\]]*`)

	schemaFaults = faults{
		{`^missing propert`, "lacks a key"},
		{`^additional propert`, "has a key that is not allowed"},
		{`^got \w+, want `, "is of the wrong type"},
		{`^`, "is not allowed"},
	}
)

// explainSchema lists the values that a schema refuses. A key may itself be a
// token, so it is named only if a schema names it too.
func explainSchema(message string, loaded *chart.Chart) string {
	known, subcharts := map[string]bool{}, map[string]bool{}
	for _, c := range withSubcharts(loaded) {
		subcharts[c.Name()] = !c.IsRoot()
		for _, dep := range c.Metadata.Dependencies {
			subcharts[dep.Alias] = true
		}
		for _, key := range jsonKey.FindAllSubmatch(c.Schema, -1) {
			known[string(key[1])] = true
		}
		for _, list := range requiredList.FindAll(c.Schema, -1) {
			for _, key := range word.FindAll(list, -1) {
				known[string(key)] = true
			}
		}
	}
	var violations []string
	var where string
	for _, match := range schemaViolation.FindAllStringSubmatch(message, -1) {
		// Helm puts each chart's name above that chart's violations.
		if name := match[3]; name != "" {
			if where = ""; subcharts[name] {
				where = "in the subchart " + name + ", "
			}
			continue
		}
		keys := strings.Split(match[1], "/")
		for i, key := range keys {
			if key != "" && !known[key] {
				keys[i] = "*"
			}
		}
		violation := where + ".Values" + strings.Join(keys, ".") + " " + schemaFaults.describe(match[2])
		if key := submatch(quotedName, match[2]); known[key] && strings.HasPrefix(match[2], "missing propert") {
			violation += ", " + key
		}
		violations = append(violations, violation)
	}
	slices.Sort(violations)
	if violations == nil {
		return "a values.schema.json cannot be read, or the values do not match it"
	}
	return joinParts("the values do not match a values.schema.json", strings.Join(slices.Compact(violations), "; "))
}
