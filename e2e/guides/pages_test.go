package guides

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/e2e/harness"
	"keyturn.dev/keyturn/e2e/support/expect"
	"keyturn.dev/keyturn/e2e/support/fixture"
	"keyturn.dev/keyturn/e2e/support/manual"
	"keyturn.dev/keyturn/e2e/support/sample"
	"keyturn.dev/keyturn/e2e/support/site"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/shared/marks"
)

const guideFirst, guideSecond, guideThird = "good-password-1", "good-password-2", "good-password-3"

func TestGuideWalkthrough(t *testing.T) {
	const page = "get-started.md"
	g := newGuideExample(t, "policy")
	g.follow(page, "2. Install the controller")
	controller := g.release.Start()
	g.follow(page, "3. Protect the namespace")
	g.follow(page, "4. Write a wrong password")
	g.ExpectLine(g.AwaitEvent("Deployment/api", "Halted"), "It is rolled back")
	g.awaitPassword(guideFirst)
	g.follow(page, "5. Write a good password")
	g.expectStarts("api", guideFirst, guideFirst, guideBadPassword, guideFirst, guideSecond)
	g.expectStarts("web", guideFirst, guideFirst, guideFirst, guideSecond)
	controller.Kill()
	g.follow(page, "6. Clean up")
}

// The stand-in for the kubelet runs no command, so this shows that the example crashes where the tests have it crash.
func TestGuideExampleExitsOnTheWrongPassword(t *testing.T) {
	t.Parallel()
	documents := strings.Split(fixture.ReadFile(t, harness.Root("examples", "walkthrough", "app.yaml")), "\n---\n")
	for _, document := range documents[1:] {
		var d appsv1.Deployment
		clustertest.Must(t, yaml.UnmarshalStrict([]byte(document), &d))
		command := d.Spec.Template.Spec.Containers[0].Command
		for password, want := range map[string]int{guideFirst: 0, guideSecond: 0, guideBadPassword: 1} {
			app := harness.Command{Path: command[0], Args: []string{command[1], "sleep() { :; }; " + command[2]}}
			clustertest.Must(t, expect.Equal("the exit status of "+d.Name+" on "+password, app.WithEnv("PASSWORD="+password).Run(t).ExitCode, want))
		}
	}
}

func TestGuideControllerAndLivePinsComeAndGo(t *testing.T) {
	g := newGuideExample(t, "auto")
	g.follow("install.md", "The controller")
	g.follow("install.md", "Serve only some namespaces")
	controller := g.release.Start()
	g.follow("install.md", "Check that it works")
	g.follow("live-pins.md", "Turn them on")

	removal := manual.Steps(t, "install.md", "Removing it")
	g.take(removal[0], 0)
	controller.Kill()
	for _, step := range removal[1:] {
		g.take(step, 0)
	}
	g.Must(expect.Equal("the Leases that are left", g.release.Home.Kubectl("get", "leases", "--output=name"), ""))
	g.expectStarts("web", guideFirst, guideFirst, guideFirst)
	g.Must(expect.Equal("the Secrets that are left", g.Kubectl("get", "secrets", "--output=name"), "secret/db\n"))
	g.Must(expect.Equal("whether admission still acts", strings.Contains(g.Kubectl("get", "mutatingwebhookconfigurations", "--output=yaml"), g.NS), false))
}

// newGuidePins has the example live-pinned, with admission policies and no controller.
func newGuidePins(t *testing.T) guideSite {
	t.Helper()
	g := newGuideExample(t, "policy")
	g.follow("install.md", "The controller")
	g.take(manual.Steps(t, "install.md", "Admission")[0], 0)
	g.AwaitAdmission()
	g.Annotate("Namespace/"+g.NS, "live-pin", "secret/*")
	g.Plugin("sync", site.RotationSoak, guideWatch)
	g.awaitPassword(guideFirst)
	return g
}

func (g guideSite) rotate(password string) {
	g.T.Helper()
	g.writePassword(password)
	g.Plugin("sync", site.RotationSoak, guideWatch)
	g.awaitPassword(password)
}

func TestGuideRotations(t *testing.T) {
	const page = "halts.md"
	g := newGuidePins(t)
	g.writePassword(guideBadPassword)
	g.Run(1, g.PluginCommand("sync", site.RotationSoak, guideWatch))
	g.follow(page, "Find out what happened")
	gate := manual.Steps(t, "rotate-a-password.md", "Gate a pipeline")[0]
	// With no controller, nothing would make the retry that a longer wait allows for.
	g.take(gate.With(t, "--timeout 10m", "--timeout 1s").After("NEW_PASSWORD="+guideBadPassword), 3)
	g.follow(page, "Put the former value back")
	g.Must(expect.Equal("the password after it is put back", string(g.SecretData("db")["password"]), guideFirst))
	file := filepath.Join(t.TempDir(), "saved")
	write := manual.Steps(t, "rotate-a-password.md", "Write the new password")[0].With(t, "new-password.txt", file)
	g.take(write, 1)
	g.take(write.After("echo > "+file), 1)
	g.Must(expect.Equal("the password after a missing and an empty file", string(g.SecretData("db")["password"]), guideFirst))
	g.take(write.After(`printf '%s\r\n' `+guideSecond+" > "+file), 0)
	g.Plugin("sync", site.RotationSoak, guideWatch)
	g.awaitPassword(guideSecond)
	g.take(gate.After("NEW_PASSWORD="+guideSecond), 0)
	g.follow(page, "Undo")
	g.awaitPassword(guideFirst)
	g.follow(page, "Retry")
	g.awaitPassword(guideSecond)

	g.Deploy("StatefulSet/redis", "", sample.Pod("db"))
	g.follow("live-pins.md", "Order")
	g.Plugin("sync", site.RotationSoak, guideWatch)
	g.AwaitRollout(t, g.NS, "StatefulSet/redis")
	g.rotate(guideThird)
	starts := g.Kubelet.Starts(g.NS)
	first := slices.IndexFunc(starts, func(start harness.Start) bool { return start.Env["PASSWORD"] == guideThird })
	g.Must(expect.Equal("the first to get a password", starts[first].Labels["app"], "redis"))

	// Whether the window is open depends on the hour, but a malformed one would be a problem.
	g.follow("live-pins.md", "Windows")
	g.Must(expect.Equal("whether there is a window", g.Get("Namespace/" + g.NS).GetAnnotations()[marks.Window] != "", true))
	g.ExpectNoProblem()
}

func TestGuideCleanup(t *testing.T) {
	g := newGuidePins(t)
	g.rotate(guideSecond)
	g.AwaitDeletedPods()
	// The old copy is kept for a rollback until the watch is over.
	harness.Eventually(t, func() error {
		return expect.Line(g.Plugin("gc", "--min-age=0", "--ignore-history", "--dry-run"), "deleted")
	})
	g.follow("operating.md", "Old copies")
	g.Must(expect.Equal("the copies that are left", len(g.Status().Secrets[0].Versions), 1))
}

func TestGuideFollowing(t *testing.T) {
	const page = "live-pins.md"
	g := newGuideExample(t, "none")
	g.follow(page, "Restarts without pins")
	g.rotate(guideSecond)

	pauses := manual.Steps(t, page, "Pauses")
	g.take(pauses[0], 0)
	g.writePassword(guideThird)
	g.ExpectLine(g.Plugin("sync", site.RotationSoak), "Deployment/web", "not rolled", marks.Paused)
	g.expectStarts("web", guideFirst, guideSecond)
	g.take(pauses[1], 0)
	g.Plugin("sync", site.RotationSoak)
	g.awaitPassword(guideThird)
	g.expectStarts("web", guideFirst, guideSecond, guideThird)
}
