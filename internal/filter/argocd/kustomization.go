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

// buildKustomization gives what `kustomize build --enable-helm` prints. It builds
// a second time only if there are charts: nothing else in a build is random, and
// a large one is slow.
func buildKustomization(app App, program string) (result rendering, err error) {
	charts := newInflater(app, program)
	if result.inputs, err = buildOnce(app, charts); err != nil || !charts.startSecondBuild() {
		return result, err
	}
	result.again, err = buildOnce(app, charts)
	return result, err
}

func buildOnce(app App, charts *inflater) ([]render.Input, error) {
	files := newConfinedFS(app, charts)
	data, err := kustomizeBuild(files, app.dir)
	// kustomize passes over some failed reads, and flattens the others into text.
	if files.refusal != nil {
		return nil, files.refusal
	}
	if err != nil {
		return nil, kustomizeError(app, err.Error(), files)
	}
	return []render.Input{{Data: data}}, nil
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

func kustomizeError(app App, message string, files *confinedFS) error {
	switch {
	case strings.Contains(message, "must specify --enable-helm"):
		return errors.New("the kustomization has a HelmChartInflationGenerator under generators; move its settings to helmCharts")
	case strings.Contains(message, "external plugins disabled"):
		return fmt.Errorf("the kustomization uses a plugin, and keyturn-argocd runs none; if it is keyturn, "+
			"take it out of transformers: the build is filtered anyway, with %s as its Config", configFile)
	}
	return withheldError("kustomize cannot build "+app.describe(), joinParts(files.blame(message), yamlLine(message)), "kustomize build")
}
