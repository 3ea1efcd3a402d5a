package argocd

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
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

func download(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func dependingOn(entries ...string) files {
	return files{"app/Chart.yaml": chartYAML("app", "1.0.0") + "dependencies:\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"}
}

func cacheFrom(repository, version string) string {
	return "name: cache, repository: '" + repository + "', version: '" + version + "'"
}

// lockedTo is a chart that asks for a range of cache, and a lock file for 1.0.0 with Helm's digest.
func lockedTo(t *testing.T, repository, versions, lockedRepository string) files {
	t.Helper()
	const lockedVersion = "1.0.0"
	hashedRepository := repository
	if _, byName := repositoryName(repository); byName {
		hashedRepository = lockedRepository
	}
	lists, err := json.Marshal([2][]chart.Dependency{
		{{Name: "cache", Repository: hashedRepository, Version: versions}},
		{{Name: "cache", Repository: lockedRepository, Version: lockedVersion}},
	})
	must(t, err)
	return dependingOn(cacheFrom(repository, versions)).with(files{
		"app/Chart.lock": fmt.Sprintf("digest: sha256:%x\ndependencies:\n  - {%s}\n", sha256.Sum256(lists), cacheFrom(lockedRepository, lockedVersion)),
	})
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
		"the lock file's":     {checkout{files: lockedTo(t, url, "^1.0.0", url)}, []string{"cache-1.0.0-small"}, 2},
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
				with(files{"app/charts/cache-1.0.0.tgz": download(t, url+"/cache-1.0.0.tgz"), "extra/Chart.yaml": chartYAML("extra", "1.0.0")})},
			[]string{"cache-2.0.0-small", "!cache-1.0.0"}, 2,
		},
		"inside the chart":    {checkout{files: dependingOn(cacheFrom("file://./lib", "1.0.0")).with(cacheIn("app/lib", "1.0.0"))}, []string{"cache-1.0.0-local"}, 0},
		"by an absolute path": {checkout{files: dependingOn(cacheFrom("file://$OUTSIDE/repo/lib", "1.0.0")).with(cacheIn("lib", "1.0.0"))}, []string{"cache-1.0.0-local"}, 0},
		"beside links": {
			checkout{files: dependingOn(cacheFrom(url, "1.0.0")).with(files{
				"app/charts": "-> ../vendor", "vendor/_keep": "", "app/templates/a.yaml": "-> ../../shared/a.yaml", "shared/a.yaml": configMap("linked"),
			})},
			[]string{"cache-1.0.0-small", "name: linked"}, 2,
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
	url, requests := serveCharts(t)
	url += "/private"
	checkout{files: dependingOn(cacheFrom(url, "1.0.0"))}.wantError(t, url, "credentials")

	// An entry that the chart does not need is not fetched.
	config := "repositories:\n  - {name: other, url: '" + url + "/other'}\n  - {name: team, url: '" + url + "/', username: ci, password: " + password + "}\n"
	must(t, os.WriteFile(os.Getenv("HELM_REPOSITORY_CONFIG"), []byte(config), 0o600))
	url += "/"
	for _, repository := range []string{url, "@team", "alias:team"} {
		requests.Store(0)
		checkout{files: lockedTo(t, repository, "^1.0.0", url)}.wantManifests(t, "cache-1.0.0-small")
		if got := requests.Load(); got != 2 {
			t.Errorf("made %d requests for %s, want the index and the archive", got, repository)
		}
	}

	must(t, os.WriteFile(os.Getenv("HELM_REPOSITORY_CONFIG"), []byte("repositories: *"+password), 0o600))
	checkout{files: dependingOn(cacheFrom(url, "1.0.0"))}.wantError(t, "not a readable list of Helm repositories")
}

func TestDependencyErrors(t *testing.T) {
	url, _ := serveCharts(t)
	stopped := httptest.NewServer(nil)
	stopped.Close()
	withPassword := strings.Replace(url, "://", "://ci:"+password+"wrong@", 1) + "/private"
	for name, test := range map[string]struct {
		files files
		want  string
	}{
		"no such version":   {dependingOn(cacheFrom(url, "3.0.0")), `"cache" at version "3.0.0" from ` + url},
		"a stale lock file": {lockedTo(t, url, "^1.0.0", url).with(dependingOn(cacheFrom(url, "2.0.0"))), "helm dependency build"},
		"a password in URL": {dependingOn(cacheFrom(withPassword, "1.0.0")), "from " + url + "/private"},
		"an unknown name":   {dependingOn(cacheFrom("@team", "1.0.0")), "no repository of that name"},
		"no repository":     {dependingOn("name: cache, version: 1.0.0"), `dependency "cache": it is missing in charts/`},
		"an archive with no repository": {
			dependingOn("name: cache, version: 1.0.0", "name: extra, version: 1.0.0").with(files{"app/charts/cache-1.0.0.tgz": download(t, url+"/cache-1.0.0.tgz")}),
			"unpacked in charts/cache",
		},
		"a plugin's scheme": {dependingOn(cacheFrom("s3://charts", "1.0.0")), "must start with https://"},
		"a stopped server":  {dependingOn(cacheFrom(stopped.URL, "1.0.0")), "from " + stopped.URL},
		"a wrong version":   {dependingOn(cacheFrom("file://../lib", "2.0.0")).with(cacheIn("lib", "1.0.0")), `lib is at version 1.0.0, not "2.0.0"`},
		"no such directory": {dependingOn(cacheFrom("file://../lib", "2.0.0")), "lib: no such file"},
	} {
		t.Run(name, func(t *testing.T) { checkout{files: test.files}.wantError(t, test.want) })
	}
}
