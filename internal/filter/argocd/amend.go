package argocd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// amend returns the kustomization at path as kustomize is to see it: with the
// Application's components, and with each chart's manifests in place of the chart.
func amend(app App, charts *inflater, path string, k types.Kustomization, data []byte) ([]byte, error) {
	var components []string
	var err error
	if filepath.Dir(path) == app.dir {
		if components, err = addedComponents(app, k.Components); err != nil {
			return nil, fmt.Errorf(`parameter "components": %w`, err)
		}
		k.Components = append(k.Components, components...)
	}
	rendered, err := charts.inflate(path, k)
	if err != nil || rendered == nil && components == nil {
		return data, err
	}
	var fields map[string]json.RawMessage
	if yaml.Unmarshal(data, &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{} // It has been read before, so it can only be empty.
	}
	for _, folded := range []string{"helmCharts", "helmChartInflationGenerator", "bases"} {
		delete(fields, folded)
	}
	fields["resources"], _ = json.Marshal(append(k.Resources, rendered...)) // Strings always encode.
	fields["components"], _ = json.Marshal(k.Components)
	return json.Marshal(fields)
}

// addedComponents does what Argo CD does with `kustomize edit add component`.
func addedComponents(app App, listed []string) (added []string, err error) {
	for _, entry := range app.params.components {
		path := filepath.Join(app.dir, entry)
		_, err := app.repo.resolve(path)
		matches := []string{path}
		if errors.Is(err, fs.ErrNotExist) && isGlob(entry) {
			matches, err = app.repo.glob(path)
		}
		if errors.Is(err, fs.ErrNotExist) && app.params.ignoreMissingComponents {
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			isSame := func(other string) bool { return filepath.Join(app.dir, other) == match }
			if relative, err := filepath.Rel(app.dir, match); err == nil && !slices.ContainsFunc(slices.Concat(listed, added), isSame) {
				added = append(added, relative)
			}
		}
	}
	return added, nil
}
