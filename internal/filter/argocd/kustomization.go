package argocd

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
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
		return rendering{}, kustomizeError(app, err.Error(), files)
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

func kustomizeError(app App, message string, files *confinedFS) error {
	switch {
	case strings.Contains(message, "must specify --enable-helm"):
		return errors.New("the kustomization has helmCharts, which keyturn-argocd does not render; " +
			"make the app a chart that has that one as a dependency, or commit the rendered manifests")
	case strings.Contains(message, "external plugins disabled"):
		return fmt.Errorf("the kustomization uses a plugin, and keyturn-argocd runs none; if it is keyturn, "+
			"take it out of transformers: the build is filtered anyway, with %s as its Config", configFile)
	}
	class, subject := objectFaults.describe(message), ""
	if class != "" {
		subject = submatch(objectID, message)
	} else if class = kustomizeFaults.describe(message); class == "" {
		class = explainYAML(message)
	}
	return withheldError(joinParts("kustomize cannot build "+app.describe(), files.blame(message), subject, class), "kustomize build")
}

var (
	// objectID is an object's identity, as in Deployment.v1.apps/web.[noNs].
	objectID = regexp.MustCompile(`\b([A-Z]\w+\.(?:v\d\w*|\[noVer\])\.(?:\[noGrp\]|[a-z0-9.-]+)/[a-z0-9.:-]+\.(?:\[noNs\]|[a-z0-9-]+))`)

	// objectFaults are about one object, which they name.
	objectFaults = faults{
		{`already registered id`, "this object is there twice"},
		{`no matches for Id|no resource matches`, "a patch is for this object, which is not there"},
	}
	kustomizeFaults = faults{
		{`^panic: `, "kustomize crashed; check for empty list entries"},
		{`invalid Kustomization.*unknown field`, "the kustomization has an unknown field"},
		{`cycle detected`, "a base includes itself"},
		{`unable to find one of`, "the directory has no kustomization"},
		{`missing (metadata\.name|kind|Resource metadata)`, "an object has no kind or no name"},
		{`unable to parse SM or JSON patch`, "a patch is neither a strategic merge patch nor a JSON patch"},
		{`operation does not apply|doc is missing`, "a JSON patch names a path that the object lacks"},
		{`nothing selected by|unable to find field|replacement source`, "a replacement names an object or field that is not there"},
		{`illegally repeats`, "a generator has a key twice"},
		{`cannot merge or replace|behavior must be`, "a generator's behavior does not fit the objects of its bases"},
		{`invalid literal source`, "a generator's literal is not key=value"},
		{`invalid utf8`, "a generator's env file is not UTF-8"},
		{`HTTP Error|dial tcp`, "a URL cannot be fetched"},
		{`no such file or directory`, "a file or directory that it lists is missing"},
	}
)
