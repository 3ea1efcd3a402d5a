package argocd

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/kustomize/api/pkg/loader"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
)

// entryValues returns the values files that kustomize would give Helm for an entry
// of helmCharts. dir is the kustomization's, and source is the chart.
func entryValues(repo repository, dir string, entry types.HelmChart, source App) ([]valuesLayer, error) {
	first := valuesLayer{name: "its values"}
	var err error
	switch file := entry.ValuesFile; {
	case strings.HasPrefix(file, "https://") || strings.HasPrefix(file, "http://"):
		if first.data, err = loader.NewFileLoaderAtRoot(filesys.MakeFsInMemory()).Load(file); err != nil {
			err = errors.New("the URL in valuesFile cannot be fetched; check it, or commit the file") // It may hold a token.
		}
	case file != "":
		first.name = "the values file " + file
		first.data, err = repo.readFile(from(dir, file))
	default:
		if first.data, err = source.repo.readFile(filepath.Join(source.dir, chartutil.ValuesfileName)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err == nil {
		first.data, err = withInlineValues(first, entry)
	}
	layers := []valuesLayer{first}
	for _, file := range entry.AdditionalValuesFiles {
		data, readErr := repo.readFile(from(dir, file))
		layers, err = append(layers, valuesLayer{"the values file " + file, data}), cmp.Or(err, readErr)
	}
	return layers, err
}

// withInlineValues merges as kustomize does, which is not as Helm would.
func withInlineValues(file valuesLayer, entry types.HelmChart) ([]byte, error) {
	mode := cmp.Or(entry.ValuesMerge, "override")
	if mode != "override" && mode != "merge" && mode != "replace" {
		return nil, errors.New("valuesMerge must be merge, override or replace")
	}
	if len(entry.ValuesInline) == 0 {
		return file.data, nil
	}
	merged, err := yaml.FromMap(entry.ValuesInline)
	if err == nil && mode != "replace" {
		var base *yaml.RNode
		switch base, err = yaml.Parse(string(file.data)); {
		case errors.Is(err, io.EOF): // The file has no values.
			err = nil
		case err != nil:
		case mode == "merge":
			merged, err = merge2.Merge(base, merged, yaml.MergeOptions{})
		default:
			merged, err = merge2.Merge(merged, base, yaml.MergeOptions{})
		}
	}
	var data []byte
	if err == nil {
		data, err = merged.MarshalJSON()
	}
	if err != nil {
		return nil, withheldError("valuesInline cannot be merged", joinParts(file.name, yamlLine(err.Error())), buildWithHelm)
	}
	return data, nil
}
