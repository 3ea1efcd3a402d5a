package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

func TestGuideLeak(t *testing.T) {
	const page = "leaks.md"
	g := newGuidePins(t)
	g.rotate(guideSecond)
	const notGone = 3
	steps := guideSteps(t, page, "After a leak")
	g.take(steps[0], notGone)
	g.take(steps[1], notGone)
	g.take(steps[2], 0)
	g.must(clusterExpect("the copies that are left", len(g.copiesOf("db")), 1))

	g.writePassword(guideFirst)
	g.awaitProblem("db", "RevokedValue")
	g.follow(page, "If the value comes back")
	g.awaitPassword(guideFirst)
}

func TestGuideNotificationsAndReplicas(t *testing.T) {
	g := newGuideExample(t, "none")
	g.follow("controller.md", "Install")
	notify := guideSteps(t, "controller.md", "Notifications")[0]
	notify.script = "WEBHOOK_URL=http://127.0.0.1/never-called\n" + notify.script
	g.take(notify, 0)
	g.expectLine(strings.Join(g.release.home.chartArgs(), " "), "--notify-url-file")

	g.follow("monitoring.md", "Run two replicas")
	g.expectLine(g.release.home.kubectl("get", "poddisruptionbudgets", "--output=name"), "keyturn")
}

// The test cluster lacks the Prometheus operator's kinds, so the chart is only rendered.
func TestGuideMonitoring(t *testing.T) {
	t.Parallel()
	const page = "monitoring.md"
	dir := guideWorkDir(t)
	turnOn := strings.NewReplacer("helm upgrade", "helm template", "--reuse-values", "--set image.repository=keyturn").
		Replace(guideSteps(t, page, "Monitoring and high availability")[0].script)
	manifests := shell(dir, turnOn).Output(t)
	for _, kind := range []string{"PodMonitor", "PrometheusRule", "ConfigMap"} {
		must(t, clusterLine(manifests, "kind: "+kind))
	}

	shell(dir, guideSteps(t, page, "Without the PodMonitor")[0].script).Output(t)
	checked := harness.Command{Path: harness.Promtool(t), Args: []string{"check", "rules", "keyturn-rules.yaml"}, Dir: dir}.Output(t)
	must(t, clusterLine(checked, "SUCCESS: 6 rules"))
}

func TestGuideUpgradeAndGoBack(t *testing.T) {
	const page = "install.md"
	if (harness.Command{Path: "git", Args: []string{"cat-file", "-e", firstRelease}, Dir: harness.Root()}).Run(t).ExitCode != 0 {
		t.Skip("this checkout lacks the commit of 0.1.0; `git fetch --unshallow` gets it")
	}
	g := newGuideExample(t, "none")
	home, old := g.release.home, t.TempDir()
	shell(harness.Root(), `git archive `+firstRelease+` deploy/keyturn-controller | tar -x -C "$OLD"`).WithEnv("OLD=" + old).Output(t)
	g.Command(harness.Helm4(t), "install", "keyturn", filepath.Join(old, "deploy", "keyturn-controller"), "--namespace", home.ns, "--create-namespace",
		"--set", "image.repository=keyturn,namespaces={"+g.ns+"}").Output(t)
	image := func() string {
		return home.kubectl("get", "deployment/keyturn", "--output=jsonpath={..containers[0].image}")
	}

	// TestImage runs the step's first command, which builds the image.
	_, upgrade, _ := strings.Cut(guideSteps(t, page, "Steps")[1].script, "\n")
	g.take(guideStep{script: upgrade}, 0)
	g.must(clusterExpect("the image after the upgrade", image(), "keyturn:"+releaseVersion(t)))

	back := guideSteps(t, page, "Going back to 0.1.0")[0].script
	g.take(guideStep{script: strings.ReplaceAll(back, "REVISION", "1")}, 0)
	g.must(clusterExpect("the image after going back", image(), "keyturn:0.1.0"))
}
