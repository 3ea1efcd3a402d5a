package argocd

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

// withDependencies does in memory what `helm dependency build` does on disk.
// Like Argo CD it does so only when charts/ lacks a dependency.
func withDependencies(app App, load chartLoader) (chartLoader, error) {
	parent, err := load()
	if err != nil {
		return nil, err
	}
	if hasDependencies(parent) {
		return load, nil
	}

	type identity struct{ repository, name, version string }
	seen := map[identity]bool{}
	replaced := map[string]bool{}
	var subcharts []chartLoader
	fetcher := newFetcher()
	for _, dep := range parent.Metadata.Dependencies {
		id := identity{dep.Repository, dep.Name, dep.Version}
		if dep.Repository == "" || seen[id] { // A chart is listed once for each alias.
			continue
		}
		seen[id], replaced[dep.Name] = true, true
		subchart, err := findDependency(app, fetcher, dep, parent.Lock)
		if err != nil {
			return nil, fmt.Errorf("dependency %q: %w", dep.Name, err)
		}
		subcharts = append(subcharts, subchart)
	}

	return func() (*chart.Chart, error) {
		parent, err := load()
		if err != nil {
			return nil, err
		}
		parent.SetDependencies(slices.DeleteFunc(parent.Dependencies(), func(c *chart.Chart) bool { return replaced[c.Name()] })...)
		for _, loadSubchart := range subcharts {
			subchart, err := loadSubchart()
			if err != nil {
				return nil, err
			}
			parent.AddDependency(subchart)
		}
		if err := action.CheckDependencies(parent, parent.Metadata.Dependencies); err != nil {
			return nil, fmt.Errorf("a dependency is %w; commit it there, or give it a repository", err)
		}
		return parent, nil
	}, nil
}

func hasDependencies(c *chart.Chart) bool {
	return action.CheckDependencies(c, c.Metadata.Dependencies) == nil
}

func findDependency(app App, fetcher *fetcher, dep *chart.Dependency, lock *chart.Lock) (chartLoader, error) {
	version, err := lockedVersion(dep, lock)
	if err != nil {
		return nil, err
	}
	if path, ok := strings.CutPrefix(dep.Repository, "file://"); ok {
		return localDependency(app, path, version)
	}
	archive, err := fetcher.fetch(dep.Repository, dep.Name, version)
	if err != nil {
		return nil, err
	}
	return func() (*chart.Chart, error) {
		loaded, err := loader.LoadArchive(bytes.NewReader(archive))
		if err != nil {
			return nil, helmError(fmt.Sprintf("load dependency %q", dep.Name), helmRedactor.redact(err.Error()))
		}
		return loaded, nil
	}, nil
}

// lockedVersion is the version that the lock file pins, or without one the
// range that the chart asks for.
func lockedVersion(dep *chart.Dependency, lock *chart.Lock) (string, error) {
	if lock == nil {
		return dep.Version, nil
	}
	// The lock file has the URL where Chart.yaml has a repository's name.
	_, byName := repositoryName(dep.Repository)
	for _, locked := range lock.Dependencies {
		if locked != nil && locked.Name == dep.Name && (byName || locked.Repository == dep.Repository) &&
			(locked.Version == dep.Version || chartutil.IsCompatibleRange(dep.Version, locked.Version)) {
			return locked.Version, nil
		}
	}
	return "", errors.New("the lock file does not match Chart.yaml; run `helm dependency update` and commit it")
}

func localDependency(app App, path, version string) (chartLoader, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(app.dir, path)
	}
	load, err := directoryLoader(app.repo, filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	found, err := load()
	if err != nil {
		return nil, err
	}
	if !chartutil.IsCompatibleRange(version, found.Metadata.Version) {
		return nil, fmt.Errorf("%s is at version %s, not %q; correct Chart.yaml, and run `helm dependency update`",
			app.repo.name(path), found.Metadata.Version, version)
	}
	return load, nil
}
