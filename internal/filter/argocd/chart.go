package argocd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"keyturn.dev/keyturn/render"
)

// chartLoader gives a fresh chart at each call, since rendering changes it.
type chartLoader func() (*chart.Chart, error)

// renderChart renders twice. With no cluster to look a password up in, many
// charts make a new one each time, and a pinned copy would change with it.
func renderChart(app App) (rendering, error) {
	if app.release() == "" {
		return rendering{}, errors.New(`the release has no name; set ARGOCD_APP_NAME or the parameter "releaseName"`)
	}
	if err := chartutil.ValidateReleaseName(app.release()); err != nil {
		return rendering{}, fmt.Errorf(`%q cannot name a Helm release; set the parameter "releaseName" `+
			`to at most 53 lower-case letters, digits, dashes and dots`, app.release())
	}
	load, err := directoryLoader(app.repo, app.dir)
	if err != nil {
		return rendering{}, err
	}
	if load, err = withDependencies(app, load); err != nil {
		return rendering{}, err
	}
	first, err := helmTemplate(app, load)
	if err != nil {
		return rendering{}, err
	}
	if loaded, err := load(); err == nil && readsClock(loaded) {
		// Within one second a Secret made from the time would pass for stable.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
	second, err := helmTemplate(app, load)
	if err != nil {
		return rendering{}, err
	}
	return rendering{inputs: []render.Input{{Data: first}}, again: []render.Input{{Data: second}}}, nil
}

var callsNow = regexp.MustCompile(`\{\{[^}]*\bnow\b`)

func readsClock(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Templates, func(template *chart.File) bool { return callsNow.Match(template.Data) }) ||
		slices.ContainsFunc(c.Dependencies(), readsClock)
}

func directoryLoader(repo repository, dir string) (chartLoader, error) {
	if err := repo.checkTree(dir); err != nil {
		return nil, err
	}
	return func() (*chart.Chart, error) {
		loaded, err := loader.LoadDir(dir)
		if err != nil {
			return nil, helmError("load the chart in "+repo.name(dir), helmRedactor.redact(repo.trimRoot(err.Error())))
		}
		return loaded, nil
	}, nil
}

// helmTemplate gives what `helm template --include-crds` prints.
func helmTemplate(app App, load chartLoader) ([]byte, error) {
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed; check spec.source.path", app.describe())
	}
	if err := checkSchemas(loaded); err != nil {
		return nil, err
	}
	values, err := readValues(app)
	if err != nil {
		return nil, err
	}

	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.DryRun, install.ClientOnly, install.Replace = true, true, true
	install.ReleaseName = app.release()
	install.Namespace = cmp.Or(app.namespace, "default")
	install.IncludeCRDs = !app.params.skipCRDs
	install.APIVersions = app.apiVersions
	if version := cmp.Or(app.kubeVersion, builtForKubernetes()); version != "" {
		if install.KubeVersion, err = chartutil.ParseKubeVersion(version); err != nil {
			return nil, fmt.Errorf("KUBE_VERSION is %q; it must be a version such as 1.34.0", version)
		}
	}
	release, err := install.Run(loaded, values)
	if err != nil {
		return nil, helmError("render the chart in "+app.repo.name(app.dir), redactRenderError(err.Error(), loaded, values))
	}

	var out bytes.Buffer
	fmt.Fprintln(&out, strings.TrimSpace(release.Manifest))
	for _, hook := range release.Hooks {
		fmt.Fprintf(&out, "---\n# Source: %s\n%s\n", hook.Path, hook.Manifest)
	}
	return out.Bytes(), nil
}

// builtForKubernetes is the version that the helm program assumes when it is
// told none. The SDK alone assumes 1.20, which current charts refuse.
func builtForKubernetes() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if minor, ok := strings.CutPrefix(module.Version, "v0."); ok && module.Path == "k8s.io/client-go" {
				return "1." + minor
			}
		}
	}
	return ""
}
