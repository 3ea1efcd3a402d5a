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
		"a vendor's version":   {template: "{{ .Capabilities.KubeVersion.Version }}", env: map[string]string{"KUBE_VERSION": "v1.31.4-eks-1"}, want: "v1.31.4"},
		"namespace":            {template: "{{ .Release.Namespace }}", params: []parameter{{Name: "namespace", String: "other"}}, want: "other"},
		"kubeVersion": {
			template: "{{ .Capabilities.KubeVersion.Minor }}", env: map[string]string{"KUBE_VERSION": "1.29"},
			params: []parameter{{Name: "kubeVersion", String: "1.30.1"}}, want: "30",
		},
		"apiVersions": {
			template: `{{ .Capabilities.APIVersions.Has "a.example.com/v1" }}-{{ .Capabilities.APIVersions.Has "b.example.com/v1" }}`,
			env:      map[string]string{"KUBE_API_VERSIONS": "a.example.com/v1"},
			params:   []parameter{{Name: "apiVersions", Array: []string{"b.example.com/v1"}}}, want: "false-true",
		},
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
		"app/a,b.yaml":        "a: comma",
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
		"a comma in a path":        {valueFiles("a,b.yaml"), `{"a":"comma"}`},
		"setString, over set":      {append(set("n", "3"), parameter{Name: "setString", Map: map[string]string{"n": "4"}}), `"n":"4"`},
		"a key like a flag":        {set("--output-dir", "x"), `"--output-dir":"x"`},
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

func switchedOn(name string) parameter { return parameter{Name: name, String: "true"} }

func TestSkipTests(t *testing.T) {
	hook := func(name, events string) string {
		return configMap(name) + "  annotations:\n    helm.sh/hook: " + events + "\n"
	}
	chart := chartPrinting("x").with(files{"app/templates/hooks.yaml": hook("probe", "test") + "---\n" +
		hook("legacy", "test-success") + "---\n" + hook("setup", "pre-install")})
	checkout{files: chart}.wantManifests(t, "name: probe", "name: legacy", "name: setup")
	checkout{files: chart, params: []parameter{switchedOn("skipTests")}}.wantManifests(t, "!name: probe", "!name: legacy", "name: setup")
}

func TestSkipSchemaValidation(t *testing.T) {
	for _, schema := range []string{`{"required": ["user"]}`, `{"$ref": "file://$OUTSIDE/gone.json"}`} {
		chart := chartPrinting("x").with(files{"app/values.schema.json": schema})
		checkout{files: chart}.wantError(t, "values.schema.json")
		checkout{files: chart, params: []parameter{switchedOn("skipSchemaValidation")}}.wantManifests(t, "out: x")
	}
}

func TestIgnoreMissingValueFiles(t *testing.T) {
	ignoring := func(names ...string) checkout {
		return checkout{
			files:  chartPrinting("{{ .Values.a }}").with(files{"app/env/one.yaml": "a: one"}),
			params: append(valueFiles(names...), switchedOn("ignoreMissingValueFiles")),
		}
	}
	ignoring("gone.yaml", "env/one.yaml", "/gone/too.yaml").wantManifests(t, "out: one")
	ignoring("env/*.yaml", "gone/*.yaml").wantManifests(t, "out: one")
	// Argo CD would find these, so passing over them would deploy other values.
	ignoring("$values/prod.yaml").wantError(t, "in another source")
	ignoring("../../gone.yaml").wantError(t, "leads outside the repository")
}

func TestValueFileGlobs(t *testing.T) {
	chart := chartPrinting("{{ .Values.last }}-{{ .Values.deep }}").with(files{
		"app/env/a.yaml": "last: a", "app/env/b.yaml": "last: b", "app/env/more/c.yaml": "deep: c", "shared/z.yaml": "last: z",
	})
	for want, entries := range map[string][]string{
		"b-\n":  {"env/*.yaml"},
		"b-c\n": {"env/**/*.yaml"},
		"z-\n":  {"env/[ab].yaml", "/shared/?.yaml"},
		// A file that is listed by name applies there, and nowhere else.
		"a-\n": {"env/b.yaml", "env/*.yaml"},
		// Nor does one apply twice.
		"z-c\n": {"env/*.yaml", "../shared/*.yaml", "env/**/*.yaml"},
	} {
		checkout{files: chart, params: valueFiles(entries...)}.wantManifests(t, "out: "+want)
	}
	checkout{files: chart, params: valueFiles("prod/*.yaml")}.wantError(t, "app/prod/*.yaml: file does not exist")
	checkout{files: chart, params: valueFiles("env/[.yaml")}.wantError(t, "app/env/[.yaml: syntax error in pattern")
	linked := chart.with(beside).with(files{"out": "-> ../other"})
	checkout{files: linked, params: valueFiles("/out/v*.yaml")}.wantError(t, "out/v*.yaml", "!values.yaml")
}

func TestLibraryRefusesSeveralDocuments(t *testing.T) {
	const two = "a: first\n---\na: " + password + "\n"
	chart := chartPrinting("{{ .Values.a }}")
	for want, test := range map[string]checkout{
		"the values file prod.yaml":    {files: chart.with(files{"app/prod.yaml": two}), params: valueFiles("prod.yaml")},
		"the values file late.yaml":    {files: chart.with(files{"app/late.yaml": "---\n# none\n---\na: 1"}), params: valueFiles("late.yaml")},
		"the values file broken.yaml":  {files: chart.with(files{"app/broken.yaml": "a: 1\n---\nb: \"" + password}), params: valueFiles("broken.yaml")},
		`parameter "values"`:           {files: chart, params: values(two)},
		"app/values.yaml":              {files: chart.with(files{"app/values.yaml": two})},
		"app/charts/cache/values.yaml": {files: chart.with(cacheIn("app/charts/cache", "1.0.0")).with(files{"app/charts/cache/values.yaml": two})},
	} {
		t.Run(want, func(t *testing.T) { test.wantError(t, want+" has several YAML documents") })
	}
	for _, one := range []string{"# head\n---\na: only\n", "a: only\n---\n# tail\n", "a: only\nb: |\n  x\n  ---\n  y\n"} {
		checkout{files: chart, params: values(one)}.wantManifests(t, "out: only")
	}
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
		"required":         {template(`{{ required "Set auth.user, or use existingSecret." .Values.user }}`), []string{"app/templates/out.yaml:6;", "!existingSecret"}},
		"fail":             {template(`{{ fail (printf "password %s is too short" .Values.password) }}`), []string{"app/templates/out.yaml:6;", "`helm template`"}},
		"fail, encoded":    {template(`{{ fail (printf "bad: %q" (b64enc .Values.password)) }}`), []string{"app/templates/out.yaml:6;"}},
		"fail, a part":     {template(`{{ fail (print "it starts " (trunc 5 .Values.password)) }}`), []string{"app/templates/out.yaml:6;"}},
		"nil pointer":      {template("{{ .Values.auth.user }}"), []string{"app/templates/out.yaml:6;"}},
		"range":            {template("{{ range .Values.password }}{{ end }}"), []string{"app/templates/out.yaml:6;"}},
		"a function's":     {template(`{{ mustToDate "2006" .Values.password }}`), []string{"app/templates/out.yaml:6;"}},
		"a literal":        {template(`{{ mustToDate "2006" "` + password + `" }}`), []string{"app/templates/out.yaml:6;"}},
		"no function":      {template(`{{ env "KEYTURN_HASH_KEY" }}`), []string{"app/templates/out.yaml:6;"}},
		"no template":      {template(`{{ include "app.name" . }}`), []string{"app/templates/out.yaml:6;"}},
		"include a value":  {template(`{{ include .Values.password . }}`), []string{"app/templates/out.yaml:6;"}},
		"include, encoded": {template(`{{ include (b64enc .Values.password) . }}`), []string{"app/templates/out.yaml:6;"}},
		"a value like an error": {
			checkout{files: chartPrinting(`{{ include .Values.p . }}`), params: values(`p: "template: app/Zq7:1:1: executing \"x\" at <.hunter2>: error calling hunter2"`)},
			[]string{"app/templates/out.yaml:6;"},
		},
		"a value as a field":   {template(`{{ tpl (print "{{ .Values.a." .Values.password " }}") . }}`), []string{"app/templates/out.yaml:6;"}},
		"a value as a pattern": {template(`{{ mustRegexMatch (print "(" .Values.password) "" }}`), []string{"app/templates/out.yaml:6;"}},
		"a template's syntax":  {template(`{{ if }}`), []string{"app/templates/out.yaml:6;"}},
		"in a helper": {
			chart(files{"app/templates/_h.tpl": "{{ define \"h\" }}\n{{ .Values.a.b }}{{ end }}", "app/templates/z.yaml": `{{ include "h" . }}`}, nil),
			[]string{"app/templates/_h.tpl:2;"},
		},
		"under an alias": {
			chart(dependingOn("name: cache, version: 1.0.0, alias: fast").with(cacheIn("app/charts/cache", "1.0.0")).
				with(files{"app/charts/cache/templates/z.yaml": "{{ include .Values.p . }}"}), set("fast.p", password)),
			[]string{"app/charts/fast/templates/z.yaml:1;"},
		},
		"an odd file name": {chart(files{"app/templates/system:a (1).yaml": "{{ include .Values.password . }}"}, secretValue), []string{"app/templates/system:a (1).yaml:1;"}},
		"a subchart's values": {
			chart(dependingOn("name: cache, version: 1.0.0").with(cacheIn("app/charts/cache", "1.0.0")), set("cache", password)),
			[]string{"cannot render the chart in app; run `helm template`"},
		},
		"a subchart's schema": {
			chart(cacheIn("app/charts/cache", "1.0.0").with(files{"app/charts/cache/values.schema.json": `{"properties": {"size": {"enum": [1]}}}`}), set("cache.size", password)),
			[]string{"values.schema.json"},
		},
		"a broken schema": {chart(files{"app/values.schema.json": "{"}, nil), []string{"values.schema.json"}},
		".helmignore":     {chart(files{"app/.helmignore": "a/**/b"}, nil), []string{"cannot load the chart in app"}},
		"tpl":             {checkout{files: chartPrinting("{{ tpl .Values.p . }}"), params: values(`p: "{{` + password + `}}"`)}, []string{"app/templates/out.yaml:6;"}},
		"an alias":        {template("*{{ .Values.password }}"), []string{"the output of app/templates/out.yaml"}},
		"a map key":       {template(`{ { {{ .Values.password }}: 1 }: 1 }`), []string{"the output of app/templates/out.yaml"}},
		"bad YAML":        {template("{{ .Values.password }}: x"), []string{"the output of app/templates/out.yaml: line 6"}},
		"no kind":         {chart(files{"app/templates/z.yaml": "password: " + password}, nil), []string{"has no kind"}},

		"schema pattern":           {schema(`{"pattern": "^[0-9]+$"}`, secretValue), []string{"values.schema.json"}},
		"schema number":            {schema(`{"maximum": 9}`, set("password", "471")), []string{"values.schema.json", "!471"}},
		"schema, a token as a key": {schema(`{"additionalProperties": false}`, set("password."+password, "x")), []string{"values.schema.json"}},
		"schema, under such a key": {schema(`{"additionalProperties": {"type": "array"}}`, set("password."+password, "x")), []string{"values.schema.json"}},

		"values.yaml":          {chart(files{"app/values.yaml": "password: *" + password}, nil), []string{"in app: values.yaml"}},
		"a values file":        {chart(files{"app/p.yaml": "a: 1\nb: \"" + password}, valueFiles("p.yaml")), []string{"the values file p.yaml: line 2"}},
		"values":               {chart(nil, values(password)), []string{`parameter "values"`}},
		"set":                  {chart(nil, set("p", "{a},"+password+"}")), []string{`cannot set "p"`}},
		"set against a list":   {chart(nil, append(values("p: ["+password+"]"), set("p.a", password)...)), []string{"cannot render the chart in app; run `helm template`"}},
		"a damaged subchart":   {chart(files{"app/charts/cache-1.0.0.tgz": password}, nil), []string{"charts/cache-1.0.0.tgz"}},
		"a template as a name": {chart(nil, []parameter{{Name: "releaseName", String: `{{ env "HOME" }}`}}), []string{"cannot name a Helm release"}},
		"a missing file":       {chart(nil, valueFiles("prod.yaml")), []string{"app/prod.yaml: no such file"}},
		"another source":       {chart(nil, valueFiles("$values/prod.yaml")), []string{"$values/prod.yaml is in another source"}},
		"a URL":                {chart(nil, valueFiles("https://user:"+password+"@127.0.0.1/v.yaml")), []string{"is a URL"}},
		"Chart.yaml":           {chart(files{"app/Chart.yaml": "apiVersion: v2\nname: app\n"}, nil), []string{"cannot load the chart in app"}},
		"a library":            {chart(files{"app/Chart.yaml": chartYAML("app", "1.0.0") + "type: library\n"}, nil), []string{"app is a library chart"}},
		"too old a cluster":    {chart(files{"app/Chart.yaml": chartYAML("app", "1.0.0") + "kubeVersion: '>=9.0.0'\n"}, nil), []string{"cannot render the chart in app; run `helm template`"}},
		"a bad KUBE_VERSION":   {checkout{files: chartPrinting("x"), env: map[string]string{"KUBE_VERSION": "latest"}}, []string{`KUBE_VERSION is "latest"`}},
		"no name":              {checkout{files: chartPrinting("x"), env: map[string]string{"ARGOCD_APP_NAME": ""}}, []string{"set ARGOCD_APP_NAME"}},
		"a long name":          {checkout{files: chartPrinting("x"), env: map[string]string{"ARGOCD_APP_NAME": strings.Repeat("a", 54)}}, []string{`set the parameter "releaseName"`}},
	} {
		t.Run(name, func(t *testing.T) { test.checkout.wantError(t, test.want...) })
	}
}
