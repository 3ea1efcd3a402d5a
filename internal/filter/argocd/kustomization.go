package argocd

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"keyturn.dev/keyturn/render"
)

func hasKustomization(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		return exists(filepath.Join(dir, name))
	})
}

// buildKustomization gives what `kustomize build` prints. It builds once:
// without plugins nothing in a build is random, and a large one is slow.
func buildKustomization(app App) (rendering, error) {
	files := newConfinedFS(app.repo)
	data, err := kustomizeBuild(files, app.dir)
	// kustomize passes over some failed reads, and flattens the others into text.
	if files.refusal != nil {
		return rendering{}, files.refusal
	}
	if err != nil {
		return rendering{}, kustomizeError(app, err.Error(), files.names)
	}
	return rendering{inputs: []render.Input{{Data: data}}}, nil
}

func kustomizeBuild(files *confinedFS, dir string) (data []byte, err error) {
	// kustomize panics on some malformed input, with the input in the message.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	// The repository is the boundary, so apps that need --load-restrictor LoadRestrictionsNone work too.
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

var errGitBase = errors.New("the kustomization has a URL that gives no manifest file, and keyturn-argocd clones no " +
	"git repositories; commit a copy of that base (`kustomize localize`), or add it as a submodule")

func kustomizeError(app App, message string, names []string) error {
	switch {
	case strings.Contains(message, "must specify --enable-helm"):
		return errors.New("the kustomization has helmCharts, which needs the helm program; " +
			"make the app a chart that has that one as a dependency, or commit the rendered manifests")
	case strings.Contains(message, "external plugins disabled"):
		return fmt.Errorf("the kustomization uses a plugin, and keyturn-argocd runs none; if it is keyturn, "+
			"take it out of transformers: the build is filtered anyway, with %s as its Config", configFile)
	}
	message = kustomizeRedactor.with(names).redact(app.repo.trimRoot(message))
	return fmt.Errorf("kustomize cannot build %s: %s%s", app.describe(), message, whyHidden(message, "kustomize build"))
}
