package argocd

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
)

func hasDependencies(c *chart.Chart) bool {
	return action.CheckDependencies(c, c.Metadata.Dependencies) == nil
}

// fetchDependencies runs `helm dependency build` on a copy of the chart, and
// returns the copy's directory and what is then in it.
func fetchDependencies(app App, h helm, work workspace, parent *chart.Chart) (string, *chart.Chart, error) {
	// Helm follows the lock file where there is one, so both lists are checked.
	dependencies := parent.Metadata.Dependencies
	if parent.Lock != nil {
		dependencies = slices.Concat(dependencies, parent.Lock.Dependencies)
	}
	var repositories chartRepositories
	for i, dep := range dependencies {
		if dep == nil {
			return "", nil, errors.New("the lock file has an empty entry; run `helm dependency update` and commit it")
		}
		var err error
		switch path, local := strings.CutPrefix(dep.Repository, "file://"); {
		case local:
			err = checkLocalDependency(app, path, dep.Version)
		case dep.Repository == "":
			err = checkCommittedDependency(app, parent, dep.Name)
		case !registry.IsOCI(dep.Repository):
			err = repositories.add(dep.Repository)
		}
		if err != nil {
			return "", nil, fmt.Errorf("dependency %q%s: %w", dep.Name, inLock(i >= len(parent.Metadata.Dependencies)), err)
		}
	}
	dir, err := work.copyChart(app.repo, app.dir)
	if err != nil {
		return "", nil, fmt.Errorf("copying the chart to fetch its dependencies: %w", err)
	}
	if err := repositories.fetch(h, work, dir, parent.Metadata.Dependencies, "the dependencies of "+app.describe(), "helm dependency build"); err != nil {
		return "", nil, err
	}
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return "", nil, loadError(app.repo.name(app.dir), dir, err)
	}
	if err := action.CheckDependencies(loaded, loaded.Metadata.Dependencies); err != nil {
		return "", nil, fmt.Errorf("after fetching, a dependency is still %w; check its name, and that .helmignore does not hide it", err)
	}
	return dir, loaded, nil
}

func inLock(locked bool) string {
	if locked {
		return " in the lock file"
	}
	return ""
}

func checkLocalDependency(app App, path, version string) error {
	if !filepath.IsAbs(path) {
		path = filepath.Join(app.dir, path)
	}
	found, err := loadChart(app.repo, filepath.Clean(path))
	if err == nil && !chartutil.IsCompatibleRange(version, found.Metadata.Version) {
		return fmt.Errorf("%s is at version %s, not %q; correct Chart.yaml, and run `helm dependency update`",
			app.repo.name(path), found.Metadata.Version, version)
	}
	return err
}

// checkCommittedDependency is for one with no repository, which Helm looks for in charts/NAME.
func checkCommittedDependency(app App, parent *chart.Chart, name string) error {
	if !slices.ContainsFunc(parent.Dependencies(), func(c *chart.Chart) bool { return c.Name() == name }) {
		return errors.New("it is missing in charts/; commit it there, or give it a repository")
	}
	_, err := app.repo.resolve(filepath.Join(app.dir, "charts", name))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("with no repository, Helm needs it unpacked in charts/%s to fetch the others", name)
	}
	return err
}

// chartRepositories does what Argo CD does with `helm repo add`. Argo CD keeps
// its own credentials from plugins, so they come from HELM_REPOSITORY_CONFIG.
// Helm gets only the entries that the chart needs, as it fetches every index.
type chartRepositories struct{ needed repo.File }

func (r *chartRepositories) add(repository string) error {
	if findEntry(r.needed.Repositories, repository) != nil {
		return nil
	}
	path := cli.New().RepositoryConfig
	known, err := repo.LoadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a readable list of Helm repositories", path)
	}
	entry := findEntry(known.Repositories, repository)
	switch _, byName := repositoryName(repository); {
	case entry != nil:
	case byName:
		return fmt.Errorf("%s has no repository of that name", path)
	case strings.HasPrefix(repository, "https://") || strings.HasPrefix(repository, "http://"):
		entry = &repo.Entry{Name: fmt.Sprintf("keyturn-%d-public", len(r.needed.Repositories)), URL: repository}
	default:
		return errors.New("its repository must start with https://, http://, oci://, file:// or @; Helm's plugins are not available")
	}
	r.needed.Add(entry)
	return nil
}

func findEntry(entries []*repo.Entry, repository string) *repo.Entry {
	name, byName := repositoryName(repository)
	for _, entry := range entries {
		if entry != nil && (byName && entry.Name == name || strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(repository, "/")) {
			return entry
		}
	}
	return nil
}

// repositoryName reads the two ways in which Chart.yaml names a repository instead of giving its URL.
func repositoryName(repository string) (string, bool) {
	if name, ok := strings.CutPrefix(repository, "@"); ok {
		return name, true
	}
	return strings.CutPrefix(repository, "alias:")
}

var failedUpdate = regexp.MustCompile(`Unable to get an update.*\n.*`)

// withProgress adds to an error the indexes that Helm failed to fetch. It goes
// on after those, and then reports only that they are not in its cache.
func withProgress(err error, progress string) error {
	failed := failedUpdate.FindAllString(progress, -1)
	if _, crashed := errors.AsType[programError](err); err == nil || crashed || failed == nil {
		return err
	}
	return errors.New(strings.Join(failed, "\n"))
}

var urlSecrets = regexp.MustCompile(`(://)\S*@|\?.*`)

// locate lists the dependencies from a repository that the message names.
func (r *chartRepositories) locate(message string, dependencies []*chart.Dependency) string {
	var found []string
	for _, dep := range dependencies {
		from := dep.Repository
		if entry := findEntry(r.needed.Repositories, from); entry != nil {
			from = entry.URL
		}
		_, location, _ := strings.Cut(urlSecrets.ReplaceAllString(from, "$1"), "://")
		if location != "" && strings.Contains(message, strings.TrimSuffix(location, "/")) {
			found = append(found, fmt.Sprintf("%q at version %q from %s", dep.Name, dep.Version, urlSecrets.ReplaceAllString(dep.Repository, "$1")))
		}
	}
	return strings.Join(slices.Compact(found), ", ")
}

// fetch runs `helm dependency build` on the chart in dir. command does the same in a checkout.
func (r *chartRepositories) fetch(h helm, work workspace, dir string, dependencies []*chart.Dependency, what, command string) error {
	if err := r.needed.WriteFile(work.repositoryConfig(), 0o600); err != nil {
		return err
	}
	if err := h.buildDependencies(dir); err != nil {
		err = helmError(fmt.Sprintf("%s cannot fetch %s", h, what), command, err, func(message string) string { return r.locate(message, dependencies) })
		return fmt.Errorf("%w; if it works there, check the sidecar's network and credentials", err)
	}
	return nil
}
