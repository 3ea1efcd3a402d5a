package argocd

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func kustomization(text string) files {
	return files{"app/kustomization.yaml": text, "app/db.yaml": secretDB, "app/web.yaml": deployment}
}

func TestKustomization(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(configMap("remote")))
	}))
	defer server.Close()

	for name, test := range map[string]struct {
		files files
		want  []string
	}{
		"pinned": {kustomization("resources: [db.yaml, web.yaml]"), []string{"name: " + copyDB}},
		"a base and a file above the app": {
			files{
				"app/Kustomization":      "namePrefix: prod-\nresources: [../base, ../shared/web.yaml]",
				"base/kustomization.yml": "resources: [db.yaml]", "base/db.yaml": secretDB, "shared/web.yaml": deployment,
			},
			[]string{"keyturn.dev/source: prod-db\n", "name: prod-web"},
		},
		"a symlinked base": {
			files{"app/kustomization.yaml": "resources: [base]", "app/base": "-> ../real", "real/kustomization.yaml": "resources: [a.yaml]", "real/a.yaml": configMap("a")},
			[]string{"name: a"},
		},
		"a file by URL":  {kustomization("resources: [" + server.URL + "/remote.yaml]"), []string{"name: remote"}},
		"beside a chart": {kustomization("resources: [db.yaml]").with(chartPrinting("x")), []string{"name: db", "!name: out"}},
	} {
		t.Run(name, func(t *testing.T) { checkout{files: test.files}.wantManifests(t, test.want...) })
	}
}

func TestKustomizationErrors(t *testing.T) {
	t.Setenv("PATH", "") // As in the sidecar.
	resource := func(text string) files {
		return kustomization("resources: [bad.yaml]").with(files{"app/bad.yaml": text})
	}
	generator := func(source string) files { return kustomization("secretGenerator:\n  - name: db\n    " + source) }
	patch := func(entry string) files { return kustomization("resources: [db.yaml]\npatches:\n  - " + entry) }
	for name, test := range map[string]struct {
		files files
		want  []string
	}{
		"a missing file":   {kustomization("resources: [gone.yaml]"), []string{"app: app/gone.yaml;"}},
		"a missing base":   {kustomization("resources: [../base]"), []string{"app: base;"}},
		"an unknown field": {kustomization("resource: [db.yaml]"), []string{"kustomize cannot build app"}},
		"in a base": {
			kustomization("resources: [db.yaml, ../base]").with(files{"base/kustomization.yaml": "secretGenerator: [{name: a, literals: [" + password + "]}]"}),
			[]string{"app: base"},
		},
		"twice":             {kustomization("resources: [db.yaml, ./db.yaml]"), []string{"app/db.yaml"}},
		"bad YAML":          {resource("a: 1\nb: \"" + password), []string{"bad.yaml", "line 2"}},
		"an alias":          {resource("password: *" + password), []string{"bad.yaml"}},
		"no name":           {resource("apiVersion: v1\nkind: Secret\nmetadata:\n  annotations: {a: " + password + "}"), []string{"bad.yaml"}},
		"a scalar":          {resource(password), []string{"bad.yaml"}},
		"a panic":           {kustomization("resources: [db.yaml]\nreplacements: [{source: {kind: Secret}, targets: [null]}]"), []string{"kustomize cannot build app"}},
		"a literal":         {generator("literals: [" + password + "]"), []string{"`kustomize build`"}},
		"a repeated key":    {generator("literals: [a=" + password + ", a=b]"), []string{"kustomize cannot build app"}},
		"a literal as file": {generator("files: [password=" + password + "]"), []string{"kustomize cannot build app"}},
		"an env file":       {generator("envs: [db.env]").with(files{"app/db.env": "A=" + password + "\xff"}), []string{"db.env"}},
		"a bad patch":       {patch("patch: 'password " + password + "'"), []string{"kustomize cannot build app"}},
		"a patch's target":  {patch("patch: '{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {a: " + password + "}}'"), []string{"kustomize cannot build app"}},
		"a patch's type":    {patch("patch: '{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: [" + password + "]}'"), []string{"kustomize cannot build app"}},
		"a git base":        {kustomization("resources: ['ssh://git@127.0.0.1/org/repo//base']"), []string{"clones no git repositories"}},
		"Helm as a generator": {
			kustomization("generators: [helm.yaml]").with(files{"app/helm.yaml": "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}, name: cache}"}),
			[]string{"move its settings to helmCharts"},
		},
		"keyturn itself": {
			kustomization("resources: [db.yaml]\ntransformers: [keyturn.yaml]").with(files{"app/keyturn.yaml": "apiVersion: keyturn.dev/v1\nkind: Config\n" +
				"metadata:\n  name: keyturn\n  annotations:\n    config.kubernetes.io/function: 'exec: {path: keyturn}'\n"}),
			[]string{"take it out of transformers"},
		},
	} {
		t.Run(name, func(t *testing.T) { checkout{files: test.files}.wantError(t, test.want...) })
	}
}

func components(names ...string) []parameter { return []parameter{{Name: "components", Array: names}} }

func TestComponents(t *testing.T) {
	component := func(prefix string) string {
		return "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamePrefix: " + prefix
	}
	app := kustomization("resources: [db.yaml]\ncomponents: [../parts/a]").
		with(files{"parts/a/kustomization.yaml": component("a-"), "parts/b/kustomization.yaml": component("b-")})
	checkout{files: app}.wantManifests(t, "name: a-db\n")
	for _, params := range [][]parameter{
		components("../parts/b"), components("../parts/a", "../parts/b"), components("../parts/*"),
		append(components("../parts/gone", "../parts/b"), switchedOn("ignoreMissingComponents")),
	} {
		checkout{files: app, params: params}.wantManifests(t, "name: b-a-db\n")
	}
	checkout{files: app, params: components("../parts/gone")}.wantError(t, `parameter "components": parts/gone: no such file`)
}
