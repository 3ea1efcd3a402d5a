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
		"a missing file":   {kustomization("resources: [gone.yaml]"), []string{"app/gone.yaml: a file or directory that it lists is missing"}},
		"a missing base":   {kustomization("resources: [../base]"), []string{"app: base: a file or directory that it lists is missing"}},
		"an unknown field": {kustomization("resource: [db.yaml]"), []string{"an unknown field"}},
		"in a base": {
			kustomization("resources: [db.yaml, ../base]").with(files{"base/kustomization.yaml": "secretGenerator: [{name: a, literals: [" + password + "]}]"}),
			[]string{"app: base", "literal is not key=value"},
		},
		"twice":             {kustomization("resources: [db.yaml, ./db.yaml]"), []string{"Secret.v1.[noGrp]/db.[noNs]: this object is there twice"}},
		"bad YAML":          {resource("a: 1\nb: \"" + password), []string{"bad.yaml", "line 2"}},
		"an alias":          {resource("password: *" + password), []string{"bad.yaml", "an alias has no anchor"}},
		"no name":           {resource("apiVersion: v1\nkind: Secret\nmetadata:\n  annotations: {a: " + password + "}"), []string{"bad.yaml", "no kind or no name"}},
		"a scalar":          {resource(password), []string{"bad.yaml"}},
		"a panic":           {kustomization("resources: [db.yaml]\nreplacements: [{source: {kind: Secret}, targets: [null]}]"), []string{"kustomize crashed"}},
		"a literal":         {generator("literals: [" + password + "]"), []string{"literal is not key=value", "`kustomize build`"}},
		"a repeated key":    {generator("literals: [a=" + password + ", a=b]"), []string{"has a key twice"}},
		"a literal as file": {generator("files: [password=" + password + "]"), []string{"is missing"}},
		"an env file":       {generator("envs: [db.env]").with(files{"app/db.env": "A=" + password + "\xff"}), []string{"db.env", "not UTF-8"}},
		"a bad patch":       {patch("patch: 'password " + password + "'"), []string{"a patch is neither"}},
		"a patch's target":  {patch("patch: '{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {a: " + password + "}}'"), []string{"Secret.v1.[noGrp]/other.[noNs]: a patch is for this object"}},
		"a patch's type":    {patch("patch: '{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: [" + password + "]}'"), []string{"kustomize cannot build app"}},
		"a git base":        {kustomization("resources: ['ssh://git@127.0.0.1/org/repo//base']"), []string{"clones no git repositories"}},
		"helmCharts":        {kustomization("helmCharts: [{name: cache, valuesInline: {p: " + password + "}}]"), []string{"has helmCharts"}},
		"keyturn itself": {
			kustomization("resources: [db.yaml]\ntransformers: [keyturn.yaml]").with(files{"app/keyturn.yaml": "apiVersion: keyturn.dev/v1\nkind: Config\n" +
				"metadata:\n  name: keyturn\n  annotations:\n    config.kubernetes.io/function: 'exec: {path: keyturn}'\n"}),
			[]string{"take it out of transformers"},
		},
	} {
		t.Run(name, func(t *testing.T) { checkout{files: test.files}.wantError(t, test.want...) })
	}
}
