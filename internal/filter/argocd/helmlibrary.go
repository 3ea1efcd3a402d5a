package argocd

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/cli"
	clivalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/release"
)

// helmLibrary does what Helm 3's commands do, where there is no helm program.
type helmLibrary struct{ work workspace }

func (helmLibrary) String() string { return "the built-in Helm 3" }

// accept refuses values in several documents. Helm 3 reads only the first and
// Helm 4 merges them, and there is no telling which one Argo CD has.
func (helmLibrary) accept(loaded *chart.Chart, layers []valuesLayer) error {
	for _, layer := range slices.Concat(layers, defaultValues(loaded)) {
		if layer.hasLaterDocument() {
			return fmt.Errorf("%s has several YAML documents, and with no helm program only the first would be read; "+
				"merge them into one, or give the sidecar Argo CD's helm as deploy/argocd does", layer.name)
		}
	}
	return nil
}

func (l helmLibrary) buildDependencies(dir string) error {
	client, err := registry.NewClient(registry.ClientOptCredentialsFile(cli.New().RegistryConfig), registry.ClientOptWriter(io.Discard))
	if err != nil {
		return err
	}
	var progress bytes.Buffer
	manager := downloader.Manager{
		Out:              &progress,
		ChartPath:        dir,
		Getters:          getter.Getters(),
		RegistryClient:   client,
		RepositoryConfig: l.work.repositoryConfig(),
		RepositoryCache:  l.work.path("cache"),
	}
	err = manager.Build()
	return withProgress(err, progress.String())
}

func (helmLibrary) template(job templateJob) (manifests []byte, err error) {
	// A panic's message can quote a value.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	// Rendering changes a chart, so each render loads its own.
	loaded, err := loader.LoadDir(job.dir)
	if err != nil {
		return nil, err
	}
	options := clivalues.Options{ValueFiles: job.valueFiles, Values: job.set, StringValues: job.setString}
	values, err := options.MergeValues(nil)
	if err != nil {
		return nil, err
	}

	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.DryRun, install.ClientOnly, install.Replace = true, true, true
	install.ReleaseName, install.Namespace = job.release, job.namespace
	install.IncludeCRDs = !job.skipCRDs
	install.SkipSchemaValidation = job.skipSchemaValidation
	install.APIVersions = job.apiVersions
	if version := cmp.Or(job.kubeVersion, builtForKubernetes()); version != "" {
		if install.KubeVersion, err = chartutil.ParseKubeVersion(version); err != nil {
			return nil, err
		}
	}
	rendered, err := install.Run(loaded, values)
	if err != nil {
		return nil, err
	}

	var out bytes.Buffer
	fmt.Fprintln(&out, strings.TrimSpace(rendered.Manifest))
	for _, hook := range rendered.Hooks {
		if !job.skipHooks && (!job.skipTests || !slices.Contains(hook.Events, release.HookTest)) {
			fmt.Fprintf(&out, "---\n# Source: %s\n%s\n", hook.Path, hook.Manifest)
		}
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
