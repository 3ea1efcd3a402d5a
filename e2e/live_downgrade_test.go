package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

// firstRelease is the commit of 0.1.0.
const firstRelease = "cffa8418fcd7fad770318ce1a62c869585da9ab8"

// firstReleasePlugin builds that release's kubectl-keyturn from the checkout's history.
func firstReleasePlugin(t *testing.T) string {
	t.Helper()
	if (harness.Command{Path: "git", Args: []string{"cat-file", "-e", firstRelease}, Dir: harness.Root()}).Run(t).ExitCode != 0 {
		t.Skip("this checkout lacks the commit of 0.1.0; `git fetch --unshallow` gets it")
	}
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	for _, step := range []harness.Command{
		{Path: "git", Args: []string{"archive", "--output", archive, firstRelease}, Dir: harness.Root()},
		{Path: "tar", Args: []string{"-xf", archive}, Dir: dir},
		{Path: "go", Args: []string{"build", "-buildvcs=false", "-ldflags=-s -w", "./cmd/kubectl-keyturn"}, Dir: dir},
	} {
		step.Output(t)
	}
	return filepath.Join(dir, "kubectl-keyturn")
}

// That release knows nothing of pins, so to it no template holds a live copy.
func TestLiveCopiesOutlastTheGCOfTheFirstRelease(t *testing.T) {
	l := newLiveSite(t, "policy")
	plugin := firstReleasePlugin(t)
	l.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: files}, data: {text: a}}`)
	l.setPassword("db", 0)
	l.deploy(liveWeb, "", clusterPod("db")+", volumes: [{name: v, configMap: {name: files}}]")
	l.awaitPin(liveWeb, "secret/db")
	l.setPassword("db", 1)
	l.awaitRunning(liveWeb, 1)
	pod := l.running(liveWeb)[0].Pod
	l.patch(liveWeb, "spec: {replicas: 0}")
	l.awaitGone("Pod/" + pod)
	// It would make a missing copy again.
	l.kill()
	before, rendered := l.liveCopies(), l.addCopy("rendered", 9)
	l.must(clusterExpect("the live copies", len(before), 3))

	l.expectLine(l.run(0, l.Command(plugin, "gc", "--namespace", l.ns, "--min-age=0", "--ignore-history")), rendered, "deleted")
	l.must(clusterExpect("the live copies that are left", fmt.Sprint(l.liveCopies()), fmt.Sprint(before)))
	l.must(clusterExpect("whether the key is left", l.get(livePinKey) != nil, true))
	l.patch(liveWeb, "spec: {replicas: 1}")
	l.awaitRunning(liveWeb, 1)
}
