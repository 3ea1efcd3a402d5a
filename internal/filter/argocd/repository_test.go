package argocd

import (
	"path/filepath"
	"testing"
)

// beside is what an app could use, were it inside the repository.
var beside = cacheIn("../other/cache", "1.0.0").with(files{
	"../other/db.yaml":            secretDB,
	"../other/values.yaml":        "password: " + password,
	"../other/db.env":             "PASSWORD=" + password,
	"../other/schema.json":        `{"type": "object"}`,
	"../other/keyturn.yaml":       "apiVersion: keyturn.dev/v1\nkind: Config\n",
	"../other/kustomization.yaml": "resources: [db.yaml]",
	"../repo-2/values.yaml":       "password: " + password,
})

func TestNothingOutsideIsRead(t *testing.T) {
	chart := chartPrinting("{{ toJson .Values }}")
	for name, test := range map[string]checkout{
		"a values file":                 {files: chart, params: valueFiles("../../other/values.yaml")},
		"a values file from the root":   {files: chart, params: valueFiles("/../other/values.yaml")},
		"a values file that is not":     {files: chart, params: valueFiles("../../other/gone.yaml")},
		"a sibling with a longer name":  {files: chart, params: valueFiles("../../repo-2/values.yaml")},
		"a linked values file":          {files: chart.with(files{"env/v.yaml": "-> ../../other/values.yaml"}), params: valueFiles("../env/v.yaml")},
		"a values file in a linked dir": {files: chart.with(files{"env": "-> $OUTSIDE/other"}), params: valueFiles("../env/values.yaml")},
		"the chart's values":            {files: chart.with(files{"app/values.yaml": "-> ../../other/values.yaml"})},
		"a template":                    {files: chart.with(files{"app/templates/db.yaml": "-> $OUTSIDE/other/db.yaml"})},
		"a link inside a linked dir":    {files: chart.with(files{"app/files": "-> ../shared", "shared/deep/env": "-> ../../../other/db.env"})},
		"a link to a link":              {files: chart.with(files{"app/env": "-> ../hop", "hop": "-> ../other/db.env"})},
		"a subchart":                    {files: chart.with(files{"app/charts/cache": "-> ../../../other/cache"})},
		"a schema's reference":          {files: chart.with(files{"app/values.schema.json": `{"$ref": "file://$OUTSIDE/other/schema.json"}`})},
		"a subchart's schema": {files: chart.with(cacheIn("app/charts/cache", "1.0.0")).
			with(files{"app/charts/cache/values.schema.json": `{"properties": {"a": {"$ref": "$OUTSIDE/other/schema.json"}}}`})},
		"a dependency":           {files: dependingOn(cacheFrom("file://../../other/cache", "1.0.0"))},
		"an absolute dependency": {files: dependingOn(cacheFrom("file://$OUTSIDE/other/cache", "1.0.0"))},
		"a locked dependency":    {files: lockedTo(t, "file://../lib", "1.0.0", "file://../../other/cache").with(cacheIn("lib", "1.0.0"))},
		"a linked dependency":    {files: dependingOn(cacheFrom("file://../lib", "1.0.0")).with(files{"lib": "-> ../other/cache"})},
		"a fetched chart's schema": {files: dependingOn(cacheFrom("file://../lib", "1.0.0")).with(cacheIn("lib", "1.0.0")).
			with(files{"lib/values.schema.json": `{"$ref": "file://$OUTSIDE/other/schema.json"}`})},
		"an override file": {files: chart.with(files{"app/.argocd-source.yaml": "-> ../../other/values.yaml"})},
		"a link in a dependency": {files: dependingOn(cacheFrom("file://../lib", "1.0.0")).with(cacheIn("lib", "1.0.0")).
			with(files{"lib/templates/db.yaml": "-> ../../../other/db.yaml"})},

		"a glob":                   {files: chart, params: valueFiles("../../other/*.yaml")},
		"a link that a glob finds": {files: chart.with(files{"env/v.yaml": "-> ../../other/values.yaml"}), params: valueFiles("/env/*.yaml")},

		"a chart's home":           {files: kustomization("helmGlobals: {chartHome: $OUTSIDE/other}\nhelmCharts: [{name: cache}]")},
		"a chart's name":           {files: kustomization("helmCharts: [{name: ../../../other/cache}]")},
		"a link in a listed chart": {files: withLocalChart("").with(files{"app/charts/cache/templates/db.yaml": "-> $OUTSIDE/other/db.yaml"})},
		"its valuesFile":           {files: withLocalChart(", valuesFile: ../../other/values.yaml")},
		"its other values":         {files: withLocalChart(", additionalValuesFiles: [$OUTSIDE/other/values.yaml]")},
		"an added component":       {files: kustomization("resources: [db.yaml]"), params: components("../../other")},

		"a base":                 {files: kustomization("resources: [../../other]")},
		"a linked base":          {files: kustomization("resources: [base]").with(files{"app/base": "-> ../../other"})},
		"a component":            {files: kustomization("resources: [db.yaml]\ncomponents: [../../other]")},
		"an absolute resource":   {files: kustomization("resources: [$OUTSIDE/other/db.yaml]")},
		"a patch":                {files: kustomization("resources: [db.yaml]\npatches: [{path: ../../other/db.yaml}]")},
		"a generator's file":     {files: kustomization("configMapGenerator: [{name: a, files: [$OUTSIDE/other/db.env]}]")},
		"a generator's env":      {files: kustomization("configMapGenerator: [{name: a, envs: [env]}]").with(files{"app/env": "-> ../../other/db.env"})},
		"a linked kustomization": {files: kustomization("-> ../../other/kustomization.yaml")},

		"a manifest": {files: files{"app/db.yaml": "-> ../../other/db.yaml"}},
		"the Config": {files: files{"app/db.yaml": secretDB, "app/keyturn.yaml": "-> ../../other/keyturn.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.files = test.files.with(beside)
			test.wantError(t, "leads outside the repository")
		})
	}
}

func TestChartFollowsSymlinksInside(t *testing.T) {
	checkout{files: chartPrinting(`{{ .Files.Get "files/motd" }}`).with(files{
		"app/files": "-> ../shared", "shared/motd": "hello",
		"app/.helmignore": "tools/\n", "app/tools/loop": "-> ..", "app/tools/gone": "-> nothing",
	})}.wantManifests(t, "out: hello")
}

// Helm would write its lock file through the link, which it does not see.
func TestNothingOutsideIsWritten(t *testing.T) {
	checkout{files: dependingOn(cacheFrom("file://../lib", "1.0.0")).with(cacheIn("lib", "1.0.0")).
		with(files{"app/Chart.lock": "-> $OUTSIDE/written", "app/.helmignore": "Chart.lock\n"})}.wantError(t, "cannot load the chart in app")
}

// With --plugin-use-manifest-generate-paths the sidecar gets only the directory
// that holds all of an app's paths: here teams/a.
func TestPartOfTheRepository(t *testing.T) {
	const sent, flag = "_cmp_server/id/", "--plugin-use-manifest-generate-paths"
	part := func(params ...parameter) checkout {
		return checkout{
			dir: sent + "shop", env: map[string]string{"ARGOCD_APP_SOURCE_PATH": "teams/a/shop"}, params: params,
			files: files{
				sent + "shop/Chart.yaml":         chartYAML("shop", "1.0.0"),
				sent + "shop/templates/out.yaml": configMap("{{ .Values.a }}"),
				sent + "env/prod.yaml":           "a: prod",
			},
		}
	}
	for _, file := range []string{"/teams/a/env/prod.yaml", "../env/prod.yaml", "../../a/env/prod.yaml"} {
		part(valueFiles(file)...).wantManifests(t, "name: prod")
	}
	// This is not teams/a/env/prod.yaml, though it is that file's path in the part.
	part(valueFiles("/env/prod.yaml")...).wantError(t, " env/prod.yaml is not among the files", flag, "only teams/a;")
	part(valueFiles("../../b/prod.yaml")[0], switchedOn("ignoreMissingValueFiles")).wantError(t, "teams/b/prod.yaml", flag)
	part(valueFiles("/teams/a/gone.yaml")...).wantError(t, "teams/a/gone.yaml: no such file", "!"+flag)
	part(valueFiles("/../prod.yaml")...).wantError(t, "leads outside the repository")

	for file, text := range map[string]string{
		"shop/kustomization.yaml": "resources: [../../../base]",
		"shop/Chart.yaml":         dependingOn(cacheFrom("file://../../../base", "1.0.0"))["app/Chart.yaml"],
	} {
		app := part()
		app.files[sent+file] = text
		app.wantError(t, "base is not among the files", flag)
	}

	alone := part(valueFiles("/teams/a/shop/prod.yaml")...)
	alone.dir, alone.files = sent, files{
		sent + "Chart.yaml": chartYAML("shop", "1.0.0"), sent + "templates/out.yaml": configMap("{{ .Values.a }}"), sent + "prod.yaml": "a: own",
	}
	alone.wantManifests(t, "name: own")

	// The source path has more in front here too, but only because it is a symlink.
	whole := part(valueFiles("/env/prod.yaml")...)
	whole.files[sent+"teams/a/shop"] = "-> ../../shop"
	whole.wantManifests(t, "name: prod")
}

func TestFindRepository(t *testing.T) {
	top, err := realPath(files{"clone/.git": "", "work/_cmp_server/id/x": ""}.write(t))
	must(t, err)
	for name, test := range map[string]struct{ dir, source, want string }{
		"by the source path":         {"repo/apps/shop", "apps/shop", "repo"},
		"an untidy source path":      {"repo/apps/shop", "./apps//shop/", "repo"},
		"the root":                   {"repo", ".", "repo"},
		"a path that does not match": {"repo/myshop", "shop", "repo/myshop"},
		"a path that climbs":         {"repo/shop", "../..", "repo/shop"},
		"in the sidecar":             {"work/_cmp_server/id/apps/shop", "apps/shop", "work/_cmp_server/id"},
		"a part of the repository":   {"work/_cmp_server/id/shop", "id/shop", "work/_cmp_server/id"},
		"a packaged chart":           {"work/_cmp_server/id", "", "work/_cmp_server/id"},
		"by hand":                    {"clone/apps/shop", "", "clone"},
	} {
		t.Run(name, func(t *testing.T) {
			env := map[string]string{"ARGOCD_APP_SOURCE_PATH": test.source, "ARGOCD_CMP_WORKDIR": filepath.Join(top, "work")}
			got := findRepository(filepath.Join(top, test.dir), func(name string) string { return env[name] })
			if want := filepath.Join(top, test.want); got.root != want {
				t.Errorf("the root is %s, want %s", got.root, want)
			}
		})
	}
}
