package argocd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"sigs.k8s.io/yaml"
)

// sourceOverride is an .argocd-source.yaml, which Argo CD merges into the Application's source.
type sourceOverride struct {
	Helm      json.RawMessage `json:"helm"`
	Kustomize json.RawMessage `json:"kustomize"`
	Directory json.RawMessage `json:"directory"`
	Plugin    struct {
		Parameters json.RawMessage `json:"parameters"`
	} `json:"plugin"`
}

// overrideParameters returns the parameters as the app's override files leave
// them. In the sidecar Argo CD has applied the files already, or refused them;
// this is so that a run by hand ends the same way.
func overrideParameters(repo repository, dir, appName, params string) (string, error) {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + appName + ".yaml"} {
		path := filepath.Join(dir, name)
		data, err := repo.readFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
			continue
		}
		if err != nil {
			return "", err
		}
		var override sourceOverride
		if err := yaml.Unmarshal(data, &override); err != nil {
			return "", errors.New(joinParts(repo.name(path)+" is not an Application's source", yamlLine(err.Error())))
		}
		if field := override.otherTool(); field != "" {
			return "", fmt.Errorf("%s sets %s, which Argo CD refuses in an app that names a plugin; "+
				"move those settings to plugin.parameters, a values file or the kustomization", repo.name(path), field)
		}
		if override.Plugin.Parameters != nil {
			params = string(override.Plugin.Parameters) // A merge patch replaces a list.
			if json.Unmarshal(override.Plugin.Parameters, new([]parameter)) != nil {
				return "", fmt.Errorf("%s: plugin.parameters is not a list of parameters; put quotes around each number and boolean", repo.name(path))
			}
		}
	}
	return params, nil
}

func (o sourceOverride) otherTool() string {
	isSet := func(field json.RawMessage) bool { return field != nil && string(field) != "null" }
	switch {
	case isSet(o.Helm):
		return "helm"
	case isSet(o.Kustomize):
		return "kustomize"
	case isSet(o.Directory):
		return "directory"
	}
	return ""
}
