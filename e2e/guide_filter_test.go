package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

// The filter's output is the same in every run, so the pages must show it to the letter.
func TestGuideFilterOutput(t *testing.T) {
	t.Parallel()
	harness.Program(t, "keyturn")
	for _, section := range [][2]string{
		{"pinning.md", "What the filter does"}, {"helm.md", "Use the filter with Helm"}, {"kustomize.md", "Set it up"},
		{"preview.md", "explain"}, {"preview.md", "diff"},
	} {
		for _, step := range guideSteps(t, section[0], section[1]) {
			result := shell(harness.Root(), step.script).Run(t)
			if printed := result.Stderr + result.Stdout; printed != step.shown {
				t.Errorf("%s shows:\n%s\nbut `%s` prints:\n%s", section[0], step.shown, step.script, printed)
			}
		}
	}
	diagram := shell(harness.Root(), guideSteps(t, "preview.md", "explain")[0].script+" -o mermaid").Output(t)
	if !strings.Contains(readFile(t, harness.Root("docs", "preview.md")), "```mermaid\n"+diagram+"```") {
		t.Errorf("preview.md does not show:\n%s", diagram)
	}
}

// guideWorkDir stands in for a checkout, for commands that write a file where they run.
func guideWorkDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"deploy", "examples"} {
		must(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(harness.Root(name))))
	}
	return dir
}

func TestGuideHashKey(t *testing.T) {
	t.Parallel()
	harness.Program(t, "keyturn")
	output := shell(guideWorkDir(t), guideSteps(t, "security.md", "The hash key")[0].script).Output(t)
	must(t, clusterLine(output, `keyturn.dev/pinned: "true"`))
	must(t, clusterExpect("whether the copy has its name without a key", strings.Contains(output, "db-cefc053500"), false))
}

func TestGuideFilterWithReloadersAnnotations(t *testing.T) {
	t.Parallel()
	harness.Program(t, "keyturn")
	dir := t.TempDir()
	excluded := strings.Replace(clusterWorkload("Deployment/web", "", clusterPod("db")),
		"annotations: {}", "annotations: {secrets.exclude.reloader.stakater.com/reload: db}", 1)
	writeFiles(t, dir, map[string]string{"manifests.yaml": clusterSecret("db", "hunter2") + excluded})
	must(t, clusterLine(shell(dir, guideSteps(t, "reloader.md", "The filter")[0].script).Output(t), "1 workload will roll"))
}

func TestGuideArgoCDWithoutACluster(t *testing.T) {
	t.Parallel()
	script := `PATH="$GOBIN:$PATH"` + "\n" + guideSteps(t, "argocd.md", "Try it without a cluster")[0].script
	must(t, clusterLine(shell(harness.Root(), script).WithEnv("GOBIN="+t.TempDir()).Output(t), `keyturn.dev/pinned: "true"`))
}
