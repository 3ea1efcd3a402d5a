package e2e

import (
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
