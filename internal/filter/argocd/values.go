package argocd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// valuesLayer is one values file, or the parameter "values".
type valuesLayer struct {
	// name is how a message refers to it.
	name string
	data []byte
}

// documents parses the layer as far as it is YAML.
func (l valuesLayer) documents() (documents []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(l.data))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return documents, err
		}
		documents = append(documents, &document)
	}
}

// hasLaterDocument tells whether anything but comments follows the first document.
func (l valuesLayer) hasLaterDocument() bool {
	documents, err := l.documents()
	if len(documents) == 0 {
		return false
	}
	return err != nil || slices.ContainsFunc(documents[1:], func(document *yaml.Node) bool {
		return len(document.Content) > 0 && document.Content[0].Tag != yaml.NodeTagNull
	})
}

// defaultValues lists the values.yaml of a chart and of each subchart.
func defaultValues(loaded *chart.Chart) (layers []valuesLayer) {
	for _, c := range withSubcharts(loaded) {
		for _, file := range c.Raw {
			if file.Name == chartutil.ValuesfileName {
				layers = append(layers, valuesLayer{c.ChartFullPath() + "/" + file.Name, file.Data})
			}
		}
	}
	return layers
}

// readValues reads valueFiles and values. Each wins over those before it. As in
// Argo CD, a pattern passes over a file that is listed by name, or has matched before.
func readValues(app App) (layers []valuesLayer, err error) {
	taken := map[string]bool{}
	for _, file := range app.params.valueFiles {
		taken[valueFilePath(app, file)] = true
	}
	for _, file := range app.params.valueFiles {
		found, err := readValueFiles(app, file, taken)
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || !app.params.ignoreMissingValueFiles) {
			return nil, fmt.Errorf(`parameter "valueFiles": %w`, err)
		}
		layers = append(layers, found...)
	}
	if app.params.values != "" {
		layers = append(layers, valuesLayer{`parameter "values"`, []byte(app.params.values)})
	}
	return layers, nil
}

func valueFilePath(app App, file string) string {
	if strings.HasPrefix(file, "/") {
		return app.repo.path(filepath.Join(".", file))
	}
	return app.repo.path(filepath.Join(app.repo.name(app.dir), file))
}

// readValueFiles gives fs.ErrNotExist only for an entry that Argo CD would not find either.
func readValueFiles(app App, file string, taken map[string]bool) (layers []valuesLayer, err error) {
	if strings.Contains(file, "://") {
		return nil, errors.New("an entry is a URL; commit the file, and give its path")
	}
	data, err := app.repo.readFile(valueFilePath(app, file))
	var matches []string
	switch {
	case err == nil:
		return []valuesLayer{{"the values file " + file, data}}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case strings.HasPrefix(file, "$"):
		return nil, fmt.Errorf("%s is in another source, and Argo CD gives a plugin only its own; "+
			"keep the file in the same repository as the chart", file)
	case isGlob(file):
		matches, err = app.repo.glob(valueFilePath(app, file))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; paths start at the app's directory or, after a leading /, at the repository's root", err)
	}
	for _, path := range matches {
		if taken[path] {
			continue
		}
		if data, err = app.repo.readFile(path); err != nil {
			// Not wrapped: to ignore a link to nothing would drop the other matches with it.
			return nil, errors.New(err.Error())
		}
		layers, taken[path] = append(layers, valuesLayer{"the values file " + app.repo.name(path), data}), true
	}
	return layers, nil
}

// assignments turns a parameter into the arguments of --set or --set-string.
func assignments(parameter string, values map[string]string) (all []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		assignment := key + "=" + escapeCommas(values[key])
		// Helm's own message would quote a piece of the value, and not name the key.
		if _, err := strvals.Parse(assignment); err != nil || strings.ContainsRune(assignment, 0) {
			return nil, fmt.Errorf(`parameter %q: Helm cannot set %q; check the key, or put the value under "values"`, parameter, key)
		}
		all = append(all, assignment)
	}
	return all, nil
}

// escapeCommas keeps a value from being split into several assignments. As in
// Argo CD's Helm source, {a,b} is still a list.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return strings.NewReplacer(`\\`, `\\`, `\,`, `\,`, `,`, `\,`).Replace(value)
}
