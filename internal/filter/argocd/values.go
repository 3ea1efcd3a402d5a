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

// readValues reads valueFiles and values. Each wins over those before it.
func readValues(app App) (layers []valuesLayer, err error) {
	for _, file := range app.params.valueFiles {
		data, err := readValueFile(app, file)
		if errors.Is(err, fs.ErrNotExist) && app.params.ignoreMissingValueFiles {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf(`parameter "valueFiles": %w`, err)
		}
		layers = append(layers, valuesLayer{"the values file " + file, data})
	}
	if app.params.values != "" {
		layers = append(layers, valuesLayer{`parameter "values"`, []byte(app.params.values)})
	}
	return layers, nil
}

// readValueFile gives fs.ErrNotExist only for a file that Argo CD would not find either.
func readValueFile(app App, file string) ([]byte, error) {
	if strings.Contains(file, "://") {
		return nil, errors.New("an entry is a URL; commit the file, and give its path")
	}
	name := filepath.Join(app.repo.name(app.dir), file)
	if strings.HasPrefix(file, "/") {
		name = filepath.Join(".", file)
	}
	data, err := app.repo.readFile(app.repo.path(name))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return data, err
	case strings.HasPrefix(file, "$"):
		return nil, fmt.Errorf("%s is in another source, and Argo CD gives a plugin only its own; "+
			"keep the file in the same repository as the chart", file)
	case strings.ContainsAny(file, "*?["):
		return nil, fmt.Errorf("%s is a pattern; list the files, in the order in which they apply", file)
	default:
		return nil, fmt.Errorf("%w; paths start at the app's directory or, after a leading /, at the repository's root", err)
	}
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
