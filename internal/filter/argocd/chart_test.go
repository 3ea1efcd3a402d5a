package argocd

import (
	"strings"
	"testing"
)

func TestChartSeesTheBuildEnvironment(t *testing.T) {
	for name, test := range map[string]struct {
		template string
		env      map[string]string
		params   []parameter
		want     string
	}{
		"release":              {template: "{{ .Release.Name }}.{{ .Release.Namespace }}", want: "demo.apps"},
		"app in any namespace": {template: "{{ .Release.Name }}", env: map[string]string{"ARGOCD_APP_NAME": "team_shop"}, want: "shop"},
		"releaseName":          {template: "{{ .Release.Name }}", params: []parameter{{Name: "releaseName", String: "other"}}, want: "other"},
		"no namespace":         {template: "{{ .Release.Namespace }}", env: map[string]string{"ARGOCD_APP_NAMESPACE": ""}, want: "default"},
		"version":              {template: "{{ .Capabilities.KubeVersion.Version }}", env: map[string]string{"KUBE_VERSION": "1.31.4"}, want: "v1.31.4"},
		"short version":        {template: "{{ .Capabilities.KubeVersion.Minor }}", env: map[string]string{"KUBE_VERSION": "1.29"}, want: "29"},
		"APIs": {
			template: `{{ .Capabilities.APIVersions.Has "b.example.com/v1/Pool" }}-{{ .Capabilities.APIVersions.Has "c.example.com/v1" }}`,
			env:      map[string]string{"KUBE_API_VERSIONS": "a.example.com/v1,b.example.com/v1/Pool"},
			want:     "true-false",
		},
		"no cluster": {template: `{{ lookup "v1" "Secret" "apps" "db" | len }}`, want: "0"},
	} {
		t.Run(name, func(t *testing.T) {
			checkout{files: chartPrinting(test.template), env: test.env, params: test.params}.wantManifests(t, "out: "+test.want+"\n")
		})
	}
}

func TestValues(t *testing.T) {
	chart := chartPrinting("{{ toJson .Values }}").with(files{
		"app/values.yaml":     "a: {x: chart, z: chart}",
		"app/one.yaml":        "a: {x: one, w: one}",
		"app/two.yaml":        "a: {x: two}",
		"app/empty.yaml":      "# nothing yet\n",
		"app/-":               "a: dash",
		"env/100% demo.yaml":  "a: {x: shared}",
		"app/values-demo.yml": "a: {x: named}",
		"app/linked.yaml":     "-> ../env/100% demo.yaml",
	})
	for name, test := range map[string]struct {
		params []parameter
		want   string
	}{
		"the last file wins":   {valueFiles("one.yaml", "empty.yaml", "two.yaml"), `{"a":{"w":"one","x":"two","z":"chart"}}`},
		"above the app":        {valueFiles("../env/100% demo.yaml"), `"x":"shared"`},
		"from the root":        {valueFiles("/env/100% demo.yaml"), `"x":"shared"`},
		"through a symlink":    {valueFiles("linked.yaml"), `"x":"shared"`},
		"a dash is not stdin":  {valueFiles("-"), `{"a":"dash"}`},
		"a variable in a path": {valueFiles("values-$ARGOCD_APP_NAME.yml"), `"x":"named"`},
		"null drops a default": {values("a: {z: null}"), `{"a":{"x":"chart"}}`},
		"set, values, files, whatever their order": {
			append(append(set("a.x", "set"), values("a: {x: values, w: values}")...), valueFiles("one.yaml")...),
			`{"a":{"w":"values","x":"set","z":"chart"}}`,
		},
		"set has types":            {set("n", "3"), `"n":3`},
		"set a list":               {set("n", "{p,q}"), `"n":["p","q"]`},
		"set an escaped dot":       {set(`n\.m`, "v"), `"n.m":"v"`},
		"a comma assigns nothing":  {set("n", "p,admin=true"), `"n":"p,admin=true"`},
		"an escaped comma":         {set("n", `p\,q`), `"n":"p,q"`},
		"a backslash, and a comma": {set("n", `p\\,admin=true`), `"n":"p\\,admin=true"`},
		"a build variable":         {set("n", "${ARGOCD_APP_NAMESPACE}-$ARGOCD_APP_REVISION_SHORT"), `"n":"apps-abc1234"`},
		"shell syntax is text":     {set("n", "$(id) `id`; $HOME pa$$word"), "\"n\":\"$(id) `id`; $HOME pa$$word\""},
		"the key is no variable":   {set("n", "$KEYTURN_HASH_KEY $ARGOCD_APP_PARAMETERS"), `"n":"$KEYTURN_HASH_KEY $ARGOCD_APP_PARAMETERS"`},
		"cleared in the UI":        {[]parameter{{Name: "values"}, {Name: "recurse"}}, `{"a":{"x":"chart","z":"chart"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			env := map[string]string{"ARGOCD_APP_REVISION_SHORT": "abc1234", "KEYTURN_HASH_KEY": "pepper", "HOME": "/home"}
			checkout{files: chart, params: test.params, env: env}.wantManifests(t, test.want)
		})
	}
}

func TestChartHasCRDsAndHooks(t *testing.T) {
	chart := chartPrinting("x").with(files{
		"app/crds/pool.yaml":      "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: pools.example.com\n",
		"app/templates/hook.yaml": configMap("hook") + "  annotations:\n    helm.sh/hook: pre-install\n",
		"app/templates/NOTES.txt": "Thank you.",
	})
	checkout{files: chart}.wantManifests(t, "pools.example.com", "# Source: app/templates/hook.yaml", "!Thank you")
	checkout{files: chart, params: []parameter{{Name: "skipCrds", String: "true"}}}.wantManifests(t, "name: hook", "!pools.example.com")
}

func TestUnstableSecretIsLeftAlone(t *testing.T) {
	for _, value := range []string{"{{ randAlpha 32 }}", "at-{{ now | unixEpoch }}"} {
		unstable := strings.NewReplacer("db", "session", "web", "api", "hunter2", value)
		result := checkout{files: files{
			"app/Chart.yaml":              chartYAML("app", "1.0.0"),
			"app/templates/stable.yaml":   secretDB + "---\n" + deployment,
			"app/templates/unstable.yaml": unstable.Replace(secretDB + "---\n" + deployment),
		}}.wantManifests(t, "name: "+copyDB, "!session-")
		if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "session") {
			t.Errorf("with %s the warnings are %q, want one about session", value, result.Warnings)
		}
	}
}

func TestChartErrors(t *testing.T) {
	secretValue := values("password: " + password)
	template := func(text string) checkout { return checkout{files: chartPrinting(text), params: secretValue} }
	chart := func(more files, params []parameter) checkout {
		return checkout{files: chartPrinting("x").with(more), params: params}
	}
	schema := func(rule string, params []parameter) checkout {
		return chart(files{"app/values.schema.json": `{"properties": {"password": ` + rule + `}}`}, params)
	}
	for name, test := range map[string]struct {
		checkout checkout
		want     []string
	}{
		"required":       {template(`{{ required "Set auth.user, or use existingSecret." .Values.user }}`), []string{"app/templates/out.yaml:6:", "Set auth.user, or use existingSecret.", "!" + hidden}},
		"fail":           {template(`{{ fail (printf "password %s is too short" .Values.password) }}`), []string{"password [...] is too short", "`helm template`"}},
		"fail, encoded":  {template(`{{ fail (printf "bad: %q" (b64enc .Values.password)) }}`), []string{`bad: "[...]"`}},
		"fail, a part":   {template(`{{ fail (print "it starts " (trunc 5 .Values.password)) }}`), []string{"it starts [...]"}},
		"fail, a word":   {checkout{files: chartPrinting(`{{ fail (print "weak: " .Values.p) }} admin`), params: values("p: admin")}, []string{"weak: [...]", "!admin"}},
		"fail, a phrase": {checkout{files: chartPrinting(`{{ fail (print "weak: " .Values.p) }} open the door`), params: values("p: the door")}, []string{"weak: [...]", "!door"}},
		"nil pointer":    {template("{{ .Values.auth.user }}"), []string{"out.yaml:6:", "at <.Values.auth.user>: nil pointer evaluating interface {}.user", "!" + hidden}},
		"range":          {template("{{ range .Values.password }}{{ end }}"), []string{"out.yaml:6:", "range can't iterate over"}},
		"a function's":   {template(`{{ mustToDate "2006" .Values.password }}`), []string{"error calling mustToDate"}},
		"a literal":      {template(`{{ mustToDate "2006" "` + password + `" }}`), []string{"at <mustToDate"}},
		"no function":    {template(`{{ env "KEYTURN_HASH_KEY" }}`), []string{"out.yaml:6", `function "env" not defined`}},
		"no template":    {template(`{{ include "app.name" . }}`), []string{`no template "app.name"`}},
		"tpl":            {checkout{files: chartPrinting("{{ tpl .Values.p . }}"), params: values(`p: "{{` + password + `}}"`)}, []string{"out.yaml:6:", "error calling tpl"}},
		"an alias":       {template("*{{ .Values.password }}"), []string{"YAML parse error on app/templates/out.yaml", "unknown anchor"}},
		"a map key":      {template(`{ { {{ .Values.password }}: 1 }: 1 }`), []string{"app/templates/out.yaml", "invalid map key"}},
		"bad YAML":       {template("{{ .Values.password }}: x"), []string{"app/templates/out.yaml", "line 6: mapping values are not allowed in this context"}},
		"no kind":        {chart(files{"app/templates/z.yaml": "password: " + password}, nil), []string{"has no kind"}},

		"schema pattern": {schema(`{"pattern": "^[0-9]+$"}`, secretValue), []string{"at '/password'", "does not match pattern"}},
		"schema type":    {schema(`{"type": "integer"}`, secretValue), []string{"at '/password': got string, want integer"}},
		"schema number":  {schema(`{"maximum": 9}`, set("password", "471")), []string{"maximum", "!471"}},

		"values.yaml":        {chart(files{"app/values.yaml": "password: *" + password}, nil), []string{"cannot load values.yaml", "unknown anchor"}},
		"a values file":      {chart(files{"app/p.yaml": "a: 1\nb: \"" + password}, valueFiles("p.yaml")), []string{"p.yaml is not a YAML map", "line 2"}},
		"values":             {chart(nil, values(password)), []string{`parameter "values" is not a YAML map`}},
		"set":                {chart(nil, set("p", "{a},"+password+"}")), []string{`cannot set "p"`}},
		"a missing file":     {chart(nil, valueFiles("prod.yaml")), []string{"app/prod.yaml: no such file"}},
		"another source":     {chart(nil, valueFiles("$values/prod.yaml")), []string{"$values/prod.yaml is in another source"}},
		"a URL":              {chart(nil, valueFiles("https://user:"+password+"@127.0.0.1/v.yaml")), []string{"is a URL"}},
		"Chart.yaml":         {chart(files{"app/Chart.yaml": "apiVersion: v2\nname: app\n"}, nil), []string{"chart.metadata.version is required"}},
		"a library":          {chart(files{"app/Chart.yaml": chartYAML("app", "1.0.0") + "type: library\n"}, nil), []string{"app is a library chart"}},
		"too old a cluster":  {chart(files{"app/Chart.yaml": chartYAML("app", "1.0.0") + "kubeVersion: '>=9.0.0'\n"}, nil), []string{"requires kubeVersion: >=9.0.0"}},
		"a bad KUBE_VERSION": {checkout{files: chartPrinting("x"), env: map[string]string{"KUBE_VERSION": "latest"}}, []string{`KUBE_VERSION is "latest"`}},
		"no name":            {checkout{files: chartPrinting("x"), env: map[string]string{"ARGOCD_APP_NAME": ""}}, []string{"set ARGOCD_APP_NAME"}},
		"a long name":        {checkout{files: chartPrinting("x"), env: map[string]string{"ARGOCD_APP_NAME": strings.Repeat("a", 54)}}, []string{`set the parameter "releaseName"`}},
	} {
		t.Run(name, func(t *testing.T) { test.checkout.wantError(t, test.want...) })
	}
}
