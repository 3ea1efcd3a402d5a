package e2e

import (
	"fmt"
	"testing"
)

// That release knows nothing of pins, so to it no template holds a live copy.
func TestLiveCopiesOutlastTheGCOfTheFirstRelease(t *testing.T) {
	l := newLiveSite(t, "policy")
	plugin := firstReleaseProgram(t, "kubectl-keyturn")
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
