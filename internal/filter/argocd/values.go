package argocd

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	"sigs.k8s.io/yaml"
)

// readValues merges valueFiles, values and set, each over the one before.
func readValues(app App) (chartutil.Values, error) {
	merged := chartutil.Values{}
	overlay := func(data []byte) error {
		layer := map[string]any{}
		if err := yaml.Unmarshal(data, &layer); err != nil {
			return fmt.Errorf("not a YAML map of values: %s", yamlRedactor.redact(err.Error()))
		}
		if layer != nil {
			merged = chartutil.MergeTables(layer, merged)
		}
		return nil
	}

	for _, file := range app.params.valueFiles {
		data, err := readValueFile(app, file)
		if err != nil {
			return nil, fmt.Errorf(`parameter "valueFiles": %w`, err)
		}
		if err := overlay(data); err != nil {
			return nil, fmt.Errorf(`parameter "valueFiles": %s is %w`, file, err)
		}
	}
	if err := overlay([]byte(app.params.values)); err != nil {
		return nil, fmt.Errorf(`parameter "values" is %w`, err)
	}
	for _, key := range slices.Sorted(maps.Keys(app.params.set)) {
		// Helm's own message can quote a piece of the value.
		if strvals.ParseInto(key+"="+escapeCommas(app.params.set[key]), merged) != nil {
			return nil, fmt.Errorf(`parameter "set": Helm cannot set %q; check the key, or put the value under "values"`, key)
		}
	}
	return merged, nil
}

func readValueFile(app App, file string) ([]byte, error) {
	if strings.Contains(file, "://") {
		return nil, errors.New("an entry is a URL; commit the file, and give its path")
	}
	base := app.dir
	if strings.HasPrefix(file, "/") {
		base = app.repo.root
	}
	data, err := app.repo.readFile(filepath.Join(base, file))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return data, err
	case strings.HasPrefix(file, "$"):
		return nil, fmt.Errorf("%s is in another source, and Argo CD gives a plugin only its own; "+
			"keep the file in the same repository as the chart", file)
	default:
		return nil, fmt.Errorf("%w; paths start at the app's directory or, after a leading /, at the repository's root", err)
	}
}

// escapeCommas keeps a value from being split into several assignments. As in
// Argo CD's Helm source, {a,b} is still a list.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\\`, `\\`, `\,`, `\,`, `,`, `\,`).Replace(value)
}
