package argocd

import "testing"

const configHeader = "apiVersion: keyturn.dev/v1\nkind: Config\n"

// sources gives the same manifests as each kind of app.
func sources(manifests string) map[string]files {
	return map[string]files{
		"directory":     {"app/all.yaml": manifests},
		"kustomization": {"app/all.yaml": manifests, "app/kustomization.yaml": "resources: [all.yaml]"},
		"chart":         {"app/templates/all.yaml": manifests, "app/Chart.yaml": chartYAML("app", "1.0.0")},
	}
}

func TestConfig(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n"
	for name, app := range sources(secretDB + "---\n" + deployment + "---\n" + service) {
		t.Run(name, func(t *testing.T) {
			configured := func(text string) checkout {
				return checkout{files: app.with(files{"app/keyturn.yaml": configHeader + text})}
			}
			checkout{files: app}.wantManifests(t, copyDB, "Prune=false", "IgnoreExtraneous")
			configured("exclude: [db]").wantManifests(t, "name: db", "!"+copyDB, "!kind: Config\n")
			configured("tls: {enabled: true}").wantManifests(t, "name: demo.ca\n", "web.apps.svc")
			configured("release: own\nnamespace: elsewhere\ntls: {enabled: true}").wantManifests(t, "name: own.ca\n", "web.elsewhere.svc")
			configured("exclud: [db]").wantError(t, "app/keyturn.yaml", "exclud")
		})
	}
}

func TestAnApplicationsNameNeedNotSuitHelm(t *testing.T) {
	env := map[string]string{"ARGOCD_APP_NAME": "shop.eu-west-1.a-name-that-is-far-longer-than-any-release-of-helm-may-have"}
	checkout{files: files{"app/all.yaml": secretDB + "---\n" + deployment}, env: env}.wantManifests(t, copyDB)
}

func TestNoManifestsIsAnErrorUnlessAllowed(t *testing.T) {
	allowEmpty := []parameter{switchedOn("allowEmpty")}
	for content, manifests := range map[string]string{
		"a comment":     "# nothing\n",
		"an empty List": "apiVersion: v1\nkind: List\nitems: []\n",
		"a Config":      configHeader + "metadata: {name: keyturn}\n",
	} {
		for kind, app := range sources(manifests) {
			t.Run(content+" in a "+kind, func(t *testing.T) {
				checkout{files: app}.wantError(t, "app gives no manifests", "allowEmpty")
				checkout{files: app, params: allowEmpty}.wantManifests(t, "!metadata")
			})
		}
	}
	checkout{}.wantError(t, "app gives no manifests")
	if result := (checkout{files: files{"app/.gitkeep": ""}, params: allowEmpty}).wantManifests(t); len(result.Manifests) > 0 {
		t.Errorf("an empty directory gave:\n%s", result.Manifests)
	}
}

func TestParameterErrors(t *testing.T) {
	for text, want := range map[string]string{
		password: "ARGOCD_APP_PARAMETERS is not a JSON list",
		`[{"name": "set", "map": {"a": ["` + password + `"]}}]`:                  "every value a string",
		`[{"name": "value", "string": "` + password + `"}]`:                      `parameter "value" is unknown; use one of valueFiles, values, set, releaseName`,
		`[{"name": "set", "string": "` + password + `"}]`:                        `parameter "set" has its value under string; put it under map`,
		`[{"name": "values", "string": "a"}, {"name": "values", "string": "b"}]`: `parameter "values" is given twice`,
		`[{"name": "recurse", "string": "yes"}]`:                                 `parameter "recurse" is not a boolean`,
		`[{"name": "valueFiles", "array": ["a.yaml"]}]`:                          `app is a directory of manifests: parameter "valueFiles" is for a Helm chart only`,
	} {
		checkout{files: files{"app/db.yaml": secretDB}, env: map[string]string{"ARGOCD_APP_PARAMETERS": text}}.wantError(t, want)
	}
}

func TestSourceOverrideFiles(t *testing.T) {
	overridden := func(more files) checkout {
		return checkout{files: chartPrinting("{{ .Values.a }}{{ .Values.b }}").with(more), params: values("{a: app, b: app}")}
	}
	setting := func(value string) string { return "plugin: {parameters: [{name: set, map: {a: " + value + "}}]}" }
	overridden(files{"app/.argocd-source.yaml": setting("all")}).wantManifests(t, "out: all\n")
	overridden(files{"app/.argocd-source.yaml": setting("all"), "app/.argocd-source-demo.yaml": setting("own")}).wantManifests(t, "out: own\n")
	overridden(files{"app/.argocd-source.yaml": "helm: null", "app/.argocd-source-other.yaml": "helm: {}"}).wantManifests(t, "out: appapp")

	for _, tool := range []string{"helm", "kustomize", "directory"} {
		overridden(files{"app/.argocd-source-demo.yaml": tool + ": {parameters: [{name: a, value: " + password + "}]}"}).
			wantError(t, "app/.argocd-source-demo.yaml sets "+tool, "plugin.parameters")
	}
	overridden(files{"app/.argocd-source.yaml": "plugin: {parameters: [{name: set, map: {replicas: 4}}]}"}).
		wantError(t, "app/.argocd-source.yaml: plugin.parameters is not a list")
	overridden(files{"app/.argocd-source.yaml": "plugin: *" + password}).wantError(t, "app/.argocd-source.yaml is not")
}
