package argocd

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const secretJSON = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}}`

func TestDirectory(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(secretDB)
	must(t, err)
	for name, test := range map[string]struct {
		files   files
		objects int
	}{
		"YAML":         {files{"app/db.yml": secretDB}, 3},
		"JSON first":   {files{"app/db.json": secretJSON}, 3},
		"JSON last":    {files{"app/z.json": secretJSON}, 3},
		"several JSON": {files{"app/a.json": strings.Replace(secretJSON, "db", "a", 1), "app/b.json": strings.Replace(secretJSON, "db", "b", 1), "app/db.json": secretJSON}, 5},
		"UTF-16":       {files{"app/db.yaml": utf16}, 3},
		"a BOM":        {files{"app/db.json": "\ufeff" + secretJSON}, 3},
		"a List":       {files{"app/db.json": `{"apiVersion": "v1", "kind": "List", "items": [` + secretJSON + `]}`}, 3},
		"symlinks":     {files{"app/db.yaml": "-> ../shared/db", "shared/db": secretDB, "app/gone.yaml": "-> nothing", "app/dir.yaml": "-> ../shared"}, 3},
		"other files": {files{
			"app/db.yaml": secretDB, "app/README.md": configMap("readme"), "app/values.yaml": "replicas: 2", "app/list.yaml": "[a]",
			"app/package.json": `{"name": "x"}`, "app/.argocd-source.yaml": "plugin: {}", "app/empty.yaml": "",
			"app/skipped.yaml": "# +argocd:skip-file-rendering\n" + configMap("{{ .name }}"),
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			result := checkout{files: test.files.with(files{"app/web.yaml": deployment})}.wantManifests(t, copyDB)
			if count, err := countObjects(result.Manifests); err != nil || count != test.objects {
				t.Errorf("Argo CD reads %d objects (%v), want %d, in:\n%s", count, err, test.objects, result.Manifests)
			}
		})
	}
}

func TestSubdirectories(t *testing.T) {
	tree := files{"app/web.yaml": deployment, "app/secrets/db.yaml": secretDB, "app/.git/x.yaml": configMap("git")}
	for recurse, want := range map[string]struct{ manifests, warnings string }{
		"":      {"!hunter2", "app/secrets/db.yaml is in a subdirectory"},
		"false": {"!hunter2", "!subdirectory"},
		"true":  {copyDB, "!subdirectory"},
	} {
		result := checkout{files: tree, params: []parameter{{Name: "recurse", String: recurse}}}.wantManifests(t, want.manifests, "!name: git")
		wantTexts(t, strings.Join(result.Warnings, "\n"), []string{want.warnings})
	}
}

func TestDirectoryErrors(t *testing.T) {
	for name, test := range map[string]struct {
		files files
		want  []string
	}{
		"bad YAML":          {files{"app/db.yaml": secretDB + "  other: \"" + password}, []string{"app/db.yaml: object 1", "object 1 cannot be read: line 8"}},
		"bad JSON":          {files{"app/db.json": strings.TrimSuffix(secretJSON, "}")}, []string{"app/db.json"}},
		"a second, no kind": {files{"app/db.yaml": secretDB + "---\npassword: " + password}, []string{"app/db.yaml: object 2 has no kind"}},
		"Jsonnet":           {files{"app/main.jsonnet": "{}"}, []string{"app/main.jsonnet", "does not evaluate Jsonnet"}},
	} {
		t.Run(name, func(t *testing.T) {
			checkout{files: test.files.with(files{"app/web.yaml": deployment})}.wantError(t, test.want...)
		})
	}
}
