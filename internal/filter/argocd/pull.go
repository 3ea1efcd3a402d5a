package argocd

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/registry"
	"sigs.k8s.io/kustomize/api/types"
)

// pullChart unpacks an entry's chart under root, and returns its directory. It
// fetches it as the dependency of an empty chart, so the same credentials serve.
func pullChart(h helm, work workspace, entry types.HelmChart, root string) (string, error) {
	if entry.Name != filepath.Base(entry.Name) || !filepath.IsLocal(entry.Name) {
		return "", errors.New("its name is a path; put all but the last part in repo")
	}
	anyVersion := "*"
	if entry.Devel {
		anyVersion = ">0.0.0-0"
	}
	wanted := []*chart.Dependency{{Name: entry.Name, Version: cmp.Or(entry.Version, anyVersion), Repository: strings.TrimSuffix(entry.Repo, "/")}}
	var repositories chartRepositories
	if !registry.IsOCI(entry.Repo) {
		if err := repositories.add(wanted[0].Repository); err != nil {
			return "", err
		}
	}
	parent := &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: "parent", Version: "1.0.0", Dependencies: wanted}}
	if err := chartutil.SaveDir(parent, work.dir); err != nil {
		return "", err
	}
	if err := repositories.fetch(h, work, work.path("parent"), wanted, "it", buildWithHelm); err != nil {
		return "", err
	}
	archives, err := os.ReadDir(work.path("parent/charts"))
	if err != nil || len(archives) != 1 || chartutil.ExpandFile(root, work.path("parent/charts/"+archives[0].Name())) != nil {
		return "", withheldError("what was fetched is not a chart", "", buildWithHelm)
	}
	return filepath.Join(root, entry.Name), nil
}
