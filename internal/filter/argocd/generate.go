// Package argocd is the config management plugin for Argo CD. A plugin gets no
// manifests on stdin, only a checkout, so this package renders the app's
// directory as Argo CD's own Helm, kustomize and directory sources would, and
// then runs the filter. It runs no program but helm, writes nothing into the
// checkout, and reads no file outside it on an app's behalf.
package argocd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"keyturn.dev/keyturn/render"
)

// configFile is the Config of the app whose directory it is in.
const configFile = "keyturn.yaml"

// Options are the sidecar's settings, the same for every app.
type Options struct {
	HashKey []byte
	// NoHashKey wins over an app's Config, unless it is nil.
	NoHashKey *bool
	Strict    bool
	// Helm is the path of the program that renders charts. Without one, Helm 3's library does.
	Helm string
}

// Result is an app's filtered manifests.
type Result struct {
	Manifests []byte
	Warnings  []string
}

// rendering is an app's manifests before the filter.
type rendering struct {
	inputs []render.Input
	// again is a second render, from a source that can give different bytes each time.
	again    []render.Input
	warnings []string
}

// Generate renders the app and filters it.
func Generate(app App, opts Options) (Result, error) {
	config, err := readConfig(app)
	if err != nil {
		return Result{}, err
	}
	config.NoHashKey = cmp.Or(opts.NoHashKey, config.NoHashKey)
	rendered, err := renderApp(app, opts.Helm)
	if err != nil {
		return Result{}, err
	}
	if opts.Strict && len(rendered.warnings) > 0 {
		return Result{}, errors.New(rendered.warnings[0])
	}
	manifests, report, err := render.Run(render.Options{
		Config:   config,
		Defaults: render.Config{Release: app.release(), Namespace: app.namespace, ReleaseRecord: new(false)},
		HashKey:  opts.HashKey,
		Strict:   opts.Strict,
		Rerender: rendered.again,
	}, rendered.inputs...)
	if err != nil {
		return Result{}, err
	}
	count, err := countObjects(manifests)
	if err != nil {
		return Result{}, fmt.Errorf("the manifests of %s: %w", app.describe(), err)
	}
	if count == 0 && !app.params.allowEmpty {
		return Result{}, fmt.Errorf("%s gives no manifests, and Argo CD would prune the whole app; "+
			`check spec.source.path and the parameters, or if that is meant, set the parameter "allowEmpty" to "true"`, app.describe())
	}
	return Result{Manifests: manifests, Warnings: append(rendered.warnings, report.Warnings...)}, nil
}

func readConfig(app App) (render.Config, error) {
	path := filepath.Join(app.dir, configFile)
	data, err := app.repo.readFile(path)
	if errors.Is(err, fs.ErrNotExist) && !exists(path) {
		return render.Config{}, nil
	}
	if err != nil {
		return render.Config{}, err
	}
	return render.ParseConfig(render.Input{Name: app.repo.name(path), Data: data})
}

// sourceKind is what an app's directory holds, in the words that errors use.
type sourceKind string

const (
	chartSource         sourceKind = "a Helm chart"
	kustomizationSource sourceKind = "a kustomization"
	directorySource     sourceKind = "a directory of manifests"
)

func renderApp(app App, program string) (rendering, error) {
	kind, renderSource := directorySource, readDirectory
	switch {
	// Argo CD too takes a directory that has both for a kustomization.
	case hasKustomization(app.dir):
		kind, renderSource = kustomizationSource, func(app App) (rendering, error) { return buildKustomization(app, program) }
	case exists(filepath.Join(app.dir, "Chart.yaml")):
		kind, renderSource = chartSource, func(app App) (rendering, error) { return renderChart(app, program) }
	}
	if err := app.params.checkUse(kind); err != nil {
		return rendering{}, fmt.Errorf("%s is %s: %w", app.describe(), kind, err)
	}
	return renderSource(app)
}
