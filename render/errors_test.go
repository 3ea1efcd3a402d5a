package render_test

import (
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

// secret returns a Secret document with the given lines after its name.
func secret(name, rest string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name + "\n" + rest + "\n"
}

// deployment returns a Deployment named web with the given pod spec, in flow style.
func deployment(podSpec string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  template:\n    spec: {" + podSpec + "}\n"
}

func mounting(name string) string {
	return deployment("volumes: [{name: v, secret: {secretName: " + name + "}}]")
}

func configDocument(fields string) string {
	return "---\napiVersion: keyturn.dev/v1\nkind: Config\n" + fields + "\n"
}

func checkRefusal(t *testing.T, opts render.Options, input, want string) {
	t.Helper()
	output, report, err := render.Run(opts, render.Input{Data: []byte(input)})
	if err == nil || output != nil || report != nil {
		t.Fatalf("no refusal, or output beside it: %v\n%s", err, output)
	}
	if message := err.Error(); !strings.HasPrefix(message, want) || strings.Contains(message, "hunter2") {
		t.Errorf("got:  %s\nwant: %s...", message, want)
	}
}

func TestRefusals(t *testing.T) {
	const db = `document 1, Secret "db", `
	password := secret("db", "stringData: {password: hunter2}")
	for name, c := range map[string]struct{ input, want string }{
		"bad base64": {secret("db", "data:\n  password: hunter2") + mounting("db"),
			db + "line 7: data.password is not base64; put plain text under stringData"},
		"base64 folded into spaces": {secret("db", "data:\n  password: aHVudG\n    VyMg==") + mounting("db"), db + "line 7: data.password is not base64"},
		"a value in the key":        {secret("db", "data: {password=hunter2: '!'}") + mounting("db"), db + "line 6: data.(a malformed key) is not base64"},
		"data that is text":         {secret("db", "data: hunter2") + mounting("db"), db + "line 6: data is not a mapping"},
		"a value that is a list":    {secret("db", "stringData:\n  password: [hunter2]") + mounting("db"), db + "line 7: stringData.password is a list or a mapping"},
		"a mistyped pin":            {secret("db", "  annotations: {keyturn.dev/pin: always}"), db + `line 6: keyturn.dev/pin is "always"; set it to "true" or "false"`},
		"a mistyped ignore": {strings.Replace(mounting("db"), "name: web", "name: web\n  annotations: {keyturn.dev/ignore: secrets/db}", 1),
			`document 1, Deployment "web", line 6: keyturn.dev/ignore: cannot read the entry "secrets/db"`},
		"the copy's name is taken": {password + secret("db-cefc053500", "") + mounting("db"),
			`document 2, Secret "db-cefc053500", line 8: the copy of "db" needs this name`},
		"two Configs":        {configDocument("") + configDocument(""), "document 2, Config, line 6: this is a second Config, after the one at document 1"},
		"a mistyped Config":  {configDocument("exlude: [db]"), "document 1, Config, line 4: unknown field exlude; did you mean exclude?"},
		"a Config's version": {"apiVersion: keyturn.dev/v2\nkind: Config\n", `document 1, Config, line 1: apiVersion is "keyturn.dev/v2"`},
		"another functionConfig": {"apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems: []\nfunctionConfig: {apiVersion: v1, kind: ConfigMap}",
			`document 1, ConfigMap, line 4: kind is "ConfigMap", but keyturn is configured by apiVersion: keyturn.dev/v1, kind: Config`},
		"Helm 4 names the template": {secret("db", "  annotations: {postrenderer.helm.sh/postrender-filename: c/templates/s.yaml}\ndata: {k: hunter2}") + mounting("db"),
			`document 1 (c/templates/s.yaml), Secret "db", line 7: data.k is not base64`},
	} {
		t.Run(name, func(t *testing.T) { checkRefusal(t, render.Options{}, c.input, c.want) })
	}
}

func TestBadBase64IsNoErrorInASecretThatIsLeftAlone(t *testing.T) {
	input := secret("db", "data: {password: hunter2}")
	if output, _ := mustRun(t, render.Options{}, input); output != input {
		t.Errorf("got:\n%s", output)
	}
}

func TestOptionsAreChecked(t *testing.T) {
	input := secret("db", "")
	checkRefusal(t, render.Options{MaxInput: int64(len(input) - 1)}, input, "the input is past the limit of 53 bytes")
	mustRun(t, render.Options{MaxInput: int64(len(input))}, input)
	checkRefusal(t, render.Options{Config: render.Config{Retain: []string{"argo"}}}, input, `in the Config, retain[0]: "argo" is not known`)
	checkRefusal(t, render.Options{Strict: true}, "no: kind", "under --strict, a warning is an error:\ndocument 1, line 1: it has no kind")
}

func TestSizeLimitOfACopy(t *testing.T) {
	for size, want := range map[int]string{128 << 10: "", 128<<10 + 1: "too-large"} {
		_, report := mustRun(t, render.Options{}, secret("db", "stringData: {k: "+strings.Repeat("x", size)+"}")+mounting("db"))
		if got := report.Secrets[0].Reason; got != want {
			t.Errorf("at %d bytes the reason is %q, want %q", size, got, want)
		}
	}
}

func TestConfigLayers(t *testing.T) {
	input := secret("db", "stringData: {password: hunter2}") + mounting("db")
	excludes := func(glob string) render.Config { return render.Config{Exclude: []string{glob}} }
	for name, c := range map[string]struct {
		opts     render.Options
		inStream string
		want     string
	}{
		"defaults apply":               {render.Options{Defaults: excludes("db")}, "", "left"},
		"the stream beats defaults":    {render.Options{Defaults: excludes("db")}, "exclude: []", "pinned"},
		"the caller beats the stream":  {render.Options{Config: excludes("other")}, "exclude: [db]", "pinned"},
		"other fields are left intact": {render.Options{Config: render.Config{Release: "demo"}}, "exclude: [db]", "left"},
	} {
		output, report := mustRun(t, c.opts, input+configDocument(c.inStream))
		if report.Secrets[0].Action != c.want || strings.Contains(output, "kind: Config\n") {
			t.Errorf("%s: got %s\n%s", name, report.Secrets[0].Action, output)
		}
	}
}

func TestAWorkloadPathThatFindsNothingWarns(t *testing.T) {
	const pool = "---\napiVersion: example.com/v1\nkind: Pool\nmetadata: {name: p}\nspec: {template: {spec: {}}}\n"
	for path, warnings := range map[string]int{"spec.template": 0, "spec.template.spec": 1, "spec.tempalte": 1} {
		_, report := mustRun(t, render.Options{}, pool+configDocument("workloads: [{group: example.com, kind: Pool, path: "+path+"}]"))
		if len(report.Warnings) != warnings {
			t.Errorf("%s: %q", path, report.Warnings)
		}
	}
}
