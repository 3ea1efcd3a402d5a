package argocd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// App is one Application's source, as Argo CD describes it to a plugin.
type App struct {
	repo repository
	// dir is absolute, and has no symlinks in it.
	dir         string
	name        string
	namespace   string
	kubeVersion string
	apiVersions []string
	params      parameters
}

// NewApp describes the app in dir from Argo CD's build environment.
func NewApp(dir string, getenv func(string) string) (App, error) {
	dir, err := realPath(dir)
	if err != nil {
		return App{}, fmt.Errorf("the app's directory: %w", err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return App{}, fmt.Errorf("%s is not a directory; name the one that holds the chart, kustomization or manifests", dir)
	}
	repo := findRepository(dir, getenv)
	paramsJSON, err := overrideParameters(repo, dir, getenv("ARGOCD_APP_NAME"), getenv("ARGOCD_APP_PARAMETERS"))
	if err != nil {
		return App{}, err
	}
	params, err := parseParameters(paramsJSON)
	if err != nil {
		return App{}, err
	}
	for i, file := range params.valueFiles {
		params.valueFiles[i] = expandBuildVariables(file, getenv)
	}
	for _, values := range []map[string]string{params.set, params.setString} {
		for key, value := range values {
			values[key] = expandBuildVariables(value, getenv)
		}
	}

	// An Application outside Argo CD's own namespace is called <namespace>_<name>.
	name := getenv("ARGOCD_APP_NAME")
	if _, bare, qualified := strings.Cut(name, "_"); qualified {
		name = bare
	}
	return App{
		repo:        repo,
		dir:         dir,
		name:        name,
		namespace:   getenv("ARGOCD_APP_NAMESPACE"),
		kubeVersion: getenv("KUBE_VERSION"),
		apiVersions: strings.FieldsFunc(getenv("KUBE_API_VERSIONS"), func(r rune) bool { return r == ',' }),
		params:      params,
	}, nil
}

func (a App) release() string { return cmp.Or(a.params.releaseName, a.name) }

// describe names the app's directory in a message.
func (a App) describe() string { return describeDirectory(a.repo.name(a.dir)) }

func describeDirectory(name string) string {
	if name == "." {
		return "the top directory"
	}
	return name
}

const buildVariableName = `ARGOCD_APP_(?:NAME|NAMESPACE|PROJECT_NAME|REVISION|REVISION_SHORT|REVISION_SHORT_8|` +
	`SOURCE_PATH|SOURCE_REPO_URL|SOURCE_TARGET_REVISION)`

var buildVariable = regexp.MustCompile(`\$(?:\{` + buildVariableName + `\}|` + buildVariableName + `\b)`)

// expandBuildVariables fills in the variables that Argo CD's Helm source does.
// Any other $ stays: it may be part of a password, and the rest of the
// environment holds the hash key.
func expandBuildVariables(text string, getenv func(string) string) string {
	return buildVariable.ReplaceAllStringFunc(text, func(ref string) string {
		return getenv(strings.Trim(ref, "${}"))
	})
}

// findRepository works out the root of the checkout, which Argo CD does not pass.
func findRepository(dir string, getenv func(string) string) repository {
	// The sidecar unpacks each request into a directory of its own. This comes
	// first because under manifest-generate-paths it holds only a part of the
	// repository, and the source path then points above it.
	source := getenv("ARGOCD_APP_SOURCE_PATH")
	workDir := cmp.Or(getenv("ARGOCD_CMP_WORKDIR"), getenv("TMPDIR"), "/tmp")
	if requests, err := realPath(filepath.Join(workDir, "_cmp_server")); err == nil {
		for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
			if filepath.Dir(root) == requests {
				return repository{root: root, part: findPart(root, dir, source)}
			}
		}
	}
	if source != "" {
		root, _ := strings.CutSuffix(dir, filepath.Join(string(filepath.Separator), source))
		return repository{root: cmp.Or(root, dir)}
	}
	// Run by hand, in a clone.
	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if exists(filepath.Join(root, ".git")) {
			return repository{root: root}
		}
	}
	return repository{root: dir}
}

// findPart returns the directory of the repository that root holds, if that is
// not all of it: what the source path has in front of the way from root to dir.
func findPart(root, dir, source string) string {
	if resolved, err := realPath(filepath.Join(root, source)); err == nil && resolved == dir {
		return ""
	}
	part, found := strings.CutSuffix(filepath.Clean(source), strings.TrimPrefix(dir, root))
	if !found || !filepath.IsLocal(part) {
		return ""
	}
	return part
}
