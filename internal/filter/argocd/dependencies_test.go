package argocd

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"
)

const cacheTemplate = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}-{{ .Chart.Version }}-{{ .Values.size }}\n"

// serveCharts starts a chart repository with three versions of the chart cache.
// Under /private it asks for a password.
func serveCharts(t *testing.T) (url string, requests *atomic.Int32) {
	t.Helper()
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(t.TempDir(), "repositories.yaml"))
	dir := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		_, err := chartutil.Save(&chart.Chart{
			Metadata:  &chart.Metadata{APIVersion: "v2", Name: "cache", Version: version},
			Raw:       []*chart.File{{Name: "values.yaml", Data: []byte("size: small")}},
			Templates: []*chart.File{{Name: "templates/cache.yaml", Data: []byte(cacheTemplate)}},
		}, dir)
		must(t, err)
	}
	index, err := repo.IndexDirectory(dir, "")
	must(t, err)
	must(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o644))

	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if _, given, _ := r.BasicAuth(); strings.HasPrefix(r.URL.Path, "/private/") && given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.ServeFile(w, r, filepath.Join(dir, filepath.Base(r.URL.Path)))
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func dependingOn(entries ...string) files {
	return files{"app/Chart.yaml": chartYAML("app", "1.0.0") + "dependencies:\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"}
}

func cacheFrom(repository, version string) string {
	return "name: cache, repository: '" + repository + "', version: '" + version + "'"
}

func lockFile(repository, version string) files {
	return files{"app/Chart.lock": "dependencies:\n  - {" + cacheFrom(repository, version) + "}\n"}
}

func cacheIn(dir, version string) files {
	return files{
		dir + "/Chart.yaml":           chartYAML("cache", version),
		dir + "/values.yaml":          "size: local",
		dir + "/templates/cache.yaml": cacheTemplate,
	}
}

func TestDependencies(t *testing.T) {
	url, requests := serveCharts(t)
	for name, test := range map[string]struct {
		checkout checkout
		want     []string
		// requests counts the index and each archive once, though there are two renders.
		requests int32
	}{
		"the newest in range": {checkout{files: dependingOn(cacheFrom(url, "^1.0.0"))}, []string{"cache-1.1.0-small"}, 2},
		"the lock file's":     {checkout{files: dependingOn(cacheFrom(url, "^1.0.0")).with(lockFile(url, "1.0.0"))}, []string{"cache-1.0.0-small"}, 2},
		"aliases and conditions": {
			checkout{
				files: dependingOn(cacheFrom(url, "1.0.0")+", alias: a", cacheFrom(url, "1.0.0")+", alias: b, condition: b.enabled",
					cacheFrom(url, "2.0.0")+", alias: c"),
				params: values("{a: {size: big}, b: {enabled: false}}"),
			},
			[]string{"a-1.0.0-big", "!b-1.0.0", "c-2.0.0-small"}, 3,
		},
		"committed":       {checkout{files: dependingOn(cacheFrom(url, "1.0.0")).with(cacheIn("app/charts/cache", "1.0.0"))}, []string{"cache-1.0.0-local"}, 0},
		"elsewhere in it": {checkout{files: dependingOn(cacheFrom("file://../lib/cache", "~1.2")).with(cacheIn("lib/cache", "1.2.3"))}, []string{"cache-1.2.3-local"}, 0},
		"one missing replaces the stale": {
			checkout{files: dependingOn(cacheFrom(url, "2.0.0"), "name: extra, repository: 'file://../extra', version: 1.0.0").
				with(cacheIn("app/charts/cache", "1.0.0")).with(files{"extra/Chart.yaml": chartYAML("extra", "1.0.0")})},
			[]string{"cache-2.0.0-small", "!local"}, 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			requests.Store(0)
			test.checkout.wantManifests(t, test.want...)
			if got := requests.Load(); got != test.requests {
				t.Errorf("made %d requests, want %d", got, test.requests)
			}
		})
	}
}

func TestPrivateRepository(t *testing.T) {
	url, _ := serveCharts(t)
	url += "/private"
	checkout{files: dependingOn(cacheFrom(url, "1.0.0"))}.wantError(t, "401", "credentials")

	config := "repositories:\n  - {name: team, url: '" + url + "/', username: ci, password: " + password + "}\n"
	must(t, os.WriteFile(os.Getenv("HELM_REPOSITORY_CONFIG"), []byte(config), 0o600))
	for _, repository := range []string{url, "@team", "alias:team"} {
		checkout{files: dependingOn(cacheFrom(repository, "^1.0.0")).with(lockFile(url, "1.0.0"))}.wantManifests(t, "cache-1.0.0-small")
	}

	must(t, os.WriteFile(os.Getenv("HELM_REPOSITORY_CONFIG"), []byte("repositories: *"+password), 0o600))
	checkout{files: dependingOn(cacheFrom(url, "1.0.0"))}.wantError(t, "not a readable list of Helm repositories")
}

func TestDependencyErrors(t *testing.T) {
	url, _ := serveCharts(t)
	withPassword := strings.Replace(url, "://", "://ci:"+password+"wrong@", 1) + "/private"
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"no such version":   {dependingOn(cacheFrom(url, "3.0.0")), `dependency "cache": cannot get version "3.0.0" from ` + url},
		"a stale lock file": {dependingOn(cacheFrom(url, "2.0.0")).with(lockFile(url, "1.0.0")), "helm dependency update"},
		"a password in URL": {dependingOn(cacheFrom(withPassword, "1.0.0")), "401"},
		"an unknown name":   {dependingOn(cacheFrom("@team", "1.0.0")), "no repository of that name"},
		"no repository":     {dependingOn("name: cache, version: 1.0.0"), "missing in charts/ directory: cache"},
		"a wrong version":   {dependingOn(cacheFrom("file://../lib", "2.0.0")).with(cacheIn("lib", "1.0.0")), `lib is at version 1.0.0, not "2.0.0"`},
		"no such directory": {dependingOn(cacheFrom("file://../lib", "2.0.0")), "lib: no such file"},
	} {
		t.Run(name, func(t *testing.T) { checkout{files: test.files}.wantError(t, test.want) })
	}
}
