package argocd

import (
	"cmp"
	"encoding/json"
	"flag"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// helmFlag is how e2e runs these tests with each real Helm.
var helmFlag = flag.String("helm", "", "render charts with this program instead of the library")

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // Helm's chatter.
	os.Exit(m.Run())
}

// password stands wherever a Secret's value does. No error may hold any part of it.
const password = "Zq7hunter2xK"

// files maps a path in a repository to its text, or to "-> target" for a symlink.
// A path that starts with ../ is beside the repository.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// checkout is one request from Argo CD, for the app in the directory "app".
type checkout struct {
	files  files
	params []parameter
	env    map[string]string
	// dir is the app's directory instead of "app".
	dir string
}

func (f files) write(t *testing.T) (root string) {
	t.Helper()
	root = filepath.Join(t.TempDir(), "repo")
	must(t, os.MkdirAll(filepath.Join(root, "app"), 0o755))
	for name, text := range f {
		path := filepath.Join(root, name)
		text = strings.ReplaceAll(text, "$OUTSIDE", filepath.Dir(root))
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return root
}

func (c checkout) generate(t *testing.T) (Result, error) {
	t.Helper()
	params, err := json.Marshal(c.params)
	must(t, err)
	env := map[string]string{
		"ARGOCD_APP_NAME":        "demo",
		"ARGOCD_APP_NAMESPACE":   "apps",
		"ARGOCD_APP_SOURCE_PATH": "app",
		"ARGOCD_APP_PARAMETERS":  string(params),
	}
	maps.Copy(env, c.env)
	root := c.files.write(t)
	before := listing(t, filepath.Dir(root))
	defer func() {
		if after := listing(t, filepath.Dir(root)); !slices.Equal(before, after) {
			t.Errorf("the checkout had %q, and now has %q", before, after)
		}
	}()
	env["ARGOCD_CMP_WORKDIR"] = root
	app, err := NewApp(filepath.Join(root, cmp.Or(c.dir, "app")), func(name string) string { return env[name] })
	if err != nil {
		return Result{}, err
	}
	return Generate(app, Options{Helm: *helmFlag, NoHashKey: new(true)})
}

func listing(t *testing.T, root string) (paths []string) {
	t.Helper()
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

// wantManifests checks that the output has each text, or with a leading ! lacks it.
func (c checkout) wantManifests(t *testing.T, texts ...string) Result {
	t.Helper()
	result, err := c.generate(t)
	must(t, err)
	wantTexts(t, string(result.Manifests), texts)
	return result
}

// wantError checks the error's message as wantManifests does the output.
func (c checkout) wantError(t *testing.T, texts ...string) {
	t.Helper()
	result, err := c.generate(t)
	if err == nil {
		t.Fatalf("no error, and these manifests:\n%s", result.Manifests)
	}
	t.Log(err)
	wantTexts(t, err.Error(), append(texts, "!Zq7", "!hunter2", "!WnE3aHVu"))
}

func wantTexts(t *testing.T, got string, texts []string) {
	t.Helper()
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(got, text) == unwanted {
			t.Errorf("has %q: %t, in:\n%s", text, unwanted, got)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func valueFiles(names ...string) []parameter { return []parameter{{Name: "valueFiles", Array: names}} }
func values(text string) []parameter         { return []parameter{{Name: "values", String: text}} }
func set(key, value string) []parameter {
	return []parameter{{Name: "set", Map: map[string]string{key: value}}}
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func chartYAML(name, version string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"
}

// chartPrinting is a chart whose one ConfigMap has the line "out: <template>".
func chartPrinting(template string) files {
	return files{
		"app/Chart.yaml":         chartYAML("app", "1.0.0"),
		"app/templates/out.yaml": configMap("out") + "data:\n  out: " + template + "\n",
	}
}

const (
	secretDB = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: hunter2\n"
	// copyDB is the name of secretDB's copy.
	copyDB = "db-cefc053500"

	deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: web
          envFrom:
            - secretRef:
                name: db
`
)
