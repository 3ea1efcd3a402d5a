package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"keyturn.dev/keyturn/internal/testkit"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"keyturn": main}) }

func TestScripts(t *testing.T) {
	app, err := filepath.Abs("../../examples/quickstart/app.yaml")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: testkit.Updating(),
		Setup: func(env *testscript.Env) error {
			env.Setenv("APP", app)
			env.Setenv("KEYTURN_NO_HASH_KEY", "true")
			// The race detector otherwise sleeps for a second at each exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command, and demands an exit status: exits 2 keyturn --typo
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if exit, failed := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); failed {
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// TestLinksNeitherClientGoNorHelm guards the filter's start-up time, and its
// promise to need no cluster.
func TestLinksNeitherClientGoNorHelm(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "keyturn.dev/keyturn/render\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for dependency := range strings.Lines(string(out)) {
		for _, banned := range []string{"k8s.io/client-go", "helm.sh/", "sigs.k8s.io/controller-runtime"} {
			if strings.HasPrefix(dependency, banned) {
				t.Errorf("keyturn links %s", dependency)
			}
		}
	}
}

func TestEachCommandHasExamples(t *testing.T) {
	root := newRootCommand()
	for _, command := range append(root.Commands(), root) {
		if !command.Hidden && !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
	}
}
