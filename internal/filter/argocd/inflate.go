package argocd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const buildWithHelm = "kustomize build --enable-helm"

// inflater renders the helmCharts of kustomizations. kustomize's own generator
// will not do in a sidecar that apps share: it gives helm the whole environment,
// hash key and all, and reads and writes wherever the kustomization says.
type inflater struct {
	app     App
	program string
	// files has each chart's manifests, under a path that is on no disk.
	files map[string][]byte
	// renders has the charts in the order in which a build meets them.
	renders  []rendering
	isSecond bool
	// inherited has, for each directory, the namespaces of the kustomizations
	// that list it and have yet to build it. The last is the next to.
	inherited map[string][]string
}

func newInflater(app App, program string) *inflater {
	return &inflater{app: app, program: program, files: map[string][]byte{}, inherited: map[string][]string{}}
}

// startSecondBuild switches to each chart's second render, and reports whether there is any.
func (in *inflater) startSecondBuild() bool {
	in.isSecond = true
	clear(in.files)
	return in.renders != nil
}

// inflate returns the resources that stand for the charts of the kustomization at path.
func (in *inflater) inflate(path string, k types.Kustomization) (resources []string, err error) {
	dir := filepath.Dir(path)
	namespace := in.passOnNamespace(dir, k)
	for _, entry := range k.HelmCharts {
		entry.Namespace = cmp.Or(entry.Namespace, namespace)
		manifests, err := in.manifests(dir, cmp.Or(k.HelmGlobals, &types.HelmGlobals{}).ChartHome, entry)
		if err != nil {
			return nil, fmt.Errorf("%s, helmCharts, %q: %w", in.app.repo.name(path), entry.Name, err)
		}
		name := fmt.Sprintf(".keyturn-chart-%d", len(in.files))
		in.files[filepath.Join(dir, name)], resources = manifests, append(resources, name)
	}
	return resources, nil
}

// passOnNamespace returns the namespace for a kustomization's charts: its own, or
// that of the nearest one above it.
func (in *inflater) passOnNamespace(dir string, k types.Kustomization) string {
	namespace := k.Namespace
	if waiting := in.inherited[dir]; len(waiting) > 0 {
		namespace, in.inherited[dir] = cmp.Or(namespace, waiting[len(waiting)-1]), waiting[:len(waiting)-1]
	}
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		if below, err := in.app.repo.resolve(filepath.Join(dir, entry)); err == nil {
			in.inherited[below] = append(in.inherited[below], namespace)
		}
	}
	return namespace
}

func (in *inflater) manifests(dir, home string, entry types.HelmChart) ([]byte, error) {
	if in.isSecond {
		return markAsHelms(in.renders[len(in.files)].again[0].Data)
	}
	rendered, err := in.render(dir, home, entry)
	if err != nil {
		return nil, err
	}
	in.renders = append(in.renders, rendered)
	return markAsHelms(rendered.inputs[0].Data)
}

func (in *inflater) render(dir, home string, entry types.HelmChart) (rendering, error) {
	if entry.Name == "" {
		return rendering{}, errors.New("it has no name; give it the chart's")
	}
	// The entry is described as an app of its own, whose source is the chart.
	source := in.app
	source.name, source.namespace = cmp.Or(entry.NameTemplate, entry.ReleaseName, "release-name"), entry.Namespace
	source.params = parameters{kubeVersion: entry.KubeVersion, apiVersions: entry.ApiVersions, skipCRDs: !entry.IncludeCRDs, skipTests: entry.SkipTests}
	if home = from(dir, cmp.Or(home, types.HelmDefaultHome)); entry.Version != "" && entry.Repo != "" {
		home = filepath.Join(home, entry.Name+"-"+entry.Version)
	}
	var err error
	if source.dir, err = in.app.repo.resolve(filepath.Join(home, entry.Name)); errors.Is(err, fs.ErrNotExist) && entry.Repo != "" {
		var work workspace
		if work, err = newWorkspace(); err != nil {
			return rendering{}, err
		}
		defer work.remove()
		source.repo = repository{root: work.path("pulled")}
		source.dir, err = pullChart(newHelm(in.program, work), work, entry, source.repo.root)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; commit the chart there, or give it a repo", err)
	}
	if err != nil {
		return rendering{}, err
	}
	job, err := newTemplateJob(source)
	if err != nil {
		return rendering{}, err
	}
	job.skipHooks = entry.SkipHooks
	layers, err := entryValues(in.app.repo, dir, entry, source)
	if err != nil {
		return rendering{}, err
	}
	return renderTwice(source, in.program, job, layers)
}

// from resolves a kustomization's path against its directory.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// markAsHelms adds the annotation by which kustomize leaves a chart's namespaces to Helm.
func markAsHelms(manifests []byte) ([]byte, error) {
	nodes, err := provider.NewDefaultDepProvider().GetResourceFactory().RNodesFromBytes(manifests)
	for _, node := range nodes {
		err = cmp.Or(err, node.PipeE(yaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true")))
	}
	text, encodingErr := kio.StringAll(nodes)
	if err = cmp.Or(err, encodingErr); err != nil {
		return nil, withheldError("kustomize cannot read what it renders", yamlLine(err.Error()), buildWithHelm)
	}
	return []byte(text), nil
}
