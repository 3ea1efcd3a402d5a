package argocd

import (
	"strings"
	"testing"
)

// withLocalChart lists the chart in charts/cache, with more fields.
func withLocalChart(fields string) files {
	return kustomization("helmCharts: [{name: cache" + fields + "}]").with(cacheIn("app/charts/cache", "1.0.0"))
}

// What a build with charts holds is compared with kustomize's own in e2e.
func TestHelmCharts(t *testing.T) {
	url, requests := serveCharts(t)
	remote := func(fields string) files {
		return kustomization("helmCharts: [{name: cache, repo: '" + url + "'" + fields + "}]")
	}
	for name, test := range map[string]struct {
		files files
		want  string
		// requests counts the index and the archive once, though there are two builds.
		requests int32
	}{
		"committed":            {withLocalChart(""), "cache-1.0.0-local", 0},
		"with values":          {withLocalChart(", valuesInline: {size: big}"), "cache-1.0.0-big", 0},
		"at a version":         {remote(", version: 1.1.0"), "cache-1.1.0-small", 2},
		"the newest":           {remote(""), "cache-2.0.0-small", 2},
		"pulled and committed": {remote(", version: 1.1.0").with(cacheIn("app/charts/cache-1.1.0/cache", "1.1.0")), "cache-1.1.0-local", 0},
		"values by URL":        {withLocalChart(", valuesFile: '" + url + "/index.yaml'"), "cache-1.0.0-local", 1},
		"Helm's home is not the app's to choose": {
			withLocalChart("").with(files{"app/kustomization.yaml": "helmGlobals: {configHome: $OUTSIDE/home}\nhelmCharts: [{name: cache}]"}), "cache-1.0.0-local", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			requests.Store(0)
			checkout{files: test.files}.wantManifests(t, "name: "+test.want, "!config.kubernetes.io")
			if got := requests.Load(); got != test.requests {
				t.Errorf("made %d requests, want %d", got, test.requests)
			}
		})
	}
	checkout{files: remote(", version: 9.0.0")}.wantError(t, `app/kustomization.yaml, helmCharts, "cache": `, "cannot fetch it")
}

func TestASecretOfAListedChartIsPinnedUnlessRandom(t *testing.T) {
	random := strings.NewReplacer("db", "session", "web", "api", "hunter2", "{{ randAlpha 32 }}").Replace(secretDB + "---\n" + deployment)
	app := withLocalChart("").with(files{"app/charts/cache/templates/all.yaml": secretDB + "---\n" + deployment + "---\n" + random})
	if result := (checkout{files: app}).wantManifests(t, "name: "+copyDB, "!session-"); len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "unstable") {
		t.Errorf("the warnings are %q", result.Warnings)
	}
}

func TestHelmChartsErrors(t *testing.T) {
	t.Setenv("KEYTURN_HASH_KEY", password)
	for want, app := range map[string]files{
		"commit the chart there, or give it a repo": kustomization("helmCharts: [{name: cache, valuesInline: {p: " + password + "}}]"),
		"it has no name":                 kustomization("helmCharts: [{releaseName: a}]"),
		"must start with https://":       kustomization("helmCharts: [{name: cache, repo: 'file://$OUTSIDE'}]"),
		"its name is a path":             kustomization("helmCharts: [{name: a/cache, repo: 'oci://127.0.0.1'}]"),
		"cannot name a Helm release":     withLocalChart(`, nameTemplate: '{{ env "KEYTURN_HASH_KEY" }}'`),
		"valuesMerge must be":            withLocalChart(", valuesMerge: deep"),
		"app/gone.yaml: no such":         withLocalChart(", additionalValuesFiles: [gone.yaml]"),
		"the values file v.yaml: line 2": withLocalChart(", valuesFile: v.yaml, valuesInline: {a: 1}").with(files{"app/v.yaml": "a: 1\nb: \"" + password}),
		"cache/templates/z.yaml:1;":      withLocalChart(", valuesInline: {p: " + password + "}").with(files{"app/charts/cache/templates/z.yaml": "{{ fail .Values.p }}"}),
		"cannot read what it renders":    withLocalChart("").with(files{"app/charts/cache/templates/z.yaml": "{kind: Secret, data: " + password + "}"}),
	} {
		t.Run(want, func(t *testing.T) { checkout{files: app}.wantError(t, want) })
	}
}
