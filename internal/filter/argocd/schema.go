package argocd

import (
	"bytes"
	"fmt"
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
