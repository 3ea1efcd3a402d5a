package argocd

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// scriptedHelm writes a program called helm, for what the real one cannot be made to do.
func scriptedHelm(t *testing.T, text string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for helm is a shell script")
	}
	path := filepath.Join(t.TempDir(), "helm")
	must(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func useHelm(t *testing.T, path string) {
	t.Helper()
	before := *helmFlag
	*helmFlag = path
	t.Cleanup(func() { *helmFlag = before })
}

func TestFindHelm(t *testing.T) {
	onPath, named := scriptedHelm(t, "#!/bin/sh\n"), scriptedHelm(t, "#!/bin/sh\n")
	t.Chdir(filepath.Dir(named))
	for name, test := range map[string]struct {
		variable, path, want string
		fails                bool
	}{
		"none":                  {},
		"on PATH":               {path: filepath.Dir(onPath), want: onPath},
		"named":                 {variable: named, path: filepath.Dir(onPath), want: named},
		"the app's own":         {path: "."},
		"named, the app's own":  {variable: "./helm", fails: true},
		"named, but not copied": {variable: named + "-gone", path: filepath.Dir(onPath), fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KEYTURN_HELM", test.variable)
			t.Setenv("PATH", test.path)
			if got, err := FindHelm(); got != test.want || (err != nil) != test.fails {
				t.Errorf("got %q and %v, want %q and an error: %t", got, err, test.want, test.fails)
			}
		})
	}
}

func TestHelmsEnvironment(t *testing.T) {
	useHelm(t, scriptedHelm(t, "#!/bin/sh\necho '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}'\nexport -p | sed 's/^/# /'\n"))
	for _, name := range []string{"KEYTURN_HASH_KEY", "ARGOCD_APP_PARAMETERS", "PARAM_VALUES", "HELM_PLUGINS", "KUBECONFIG", "XDG_DATA_HOME"} {
		t.Setenv(name, password)
	}
	t.Setenv("NO_PROXY", "charts.example.com")
	checkout{files: chartPrinting("x")}.wantManifests(t, "charts.example.com", "!"+password)
}

func TestHelmFailsOddly(t *testing.T) {
	for want, text := range map[string]string{
		"crashed or was killed":          "#!/bin/sh\necho 'kind: Half'\necho 'panic: " + password + "' >&2\nexit 2\n",
		"app; run `helm template`":       "#!/bin/sh\necho 'Error: something new about " + password + "' >&2\nexit 1\n",
		"gives no manifests":             "#!/bin/sh\n",
		"must be built for this machine": "not a program",
	} {
		t.Run(want, func(t *testing.T) {
			useHelm(t, scriptedHelm(t, text))
			checkout{files: chartPrinting("x")}.wantError(t, want)
		})
	}
}

func TestWorkspacesAreRemoved(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	for name, age := range map[string]time.Duration{workspacePrefix + "killed": 2 * time.Hour, workspacePrefix + "busy": time.Minute, "other": 2 * time.Hour} {
		must(t, os.Mkdir(filepath.Join(tmp, name), 0o700))
		must(t, os.Chtimes(filepath.Join(tmp, name), time.Time{}, time.Now().Add(-age)))
	}
	checkout{files: chartPrinting("x"), params: values("a: 1")}.wantManifests(t, "out: x")
	checkout{files: chartPrinting("{{ if }}"), params: values("a: 1")}.wantError(t)
	if left := listing(t, tmp)[1:]; len(left) != 2 || filepath.Base(left[0]) != workspacePrefix+"busy" || filepath.Base(left[1]) != "other" {
		t.Errorf("left %q, want the busy workspace and the other directory", left)
	}
}
