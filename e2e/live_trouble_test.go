package e2e

import (
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
	"keyturn.dev/keyturn/internal/cluster"
)

// crash has the pods of one workload fail on a password.
func (l liveSite) crash(app, password string) {
	l.Kubelet.Crash(l.ns, func(start harness.Start) bool { return start.Labels["app"] == app && start.Env["PASSWORD"] == password })
}

// The first stage never ends here, since it soaks for an hour.
func TestLivePinsPassAStageAndAHalt(t *testing.T) {
	inEachLiveMode(t, func(l liveSite) {
		const first = "Deployment/first"
		l.adopt(first)
		l.adopt(liveWeb)
		good := l.pins(first)
		l.annotate(first, "order", "-1")
		l.kill()
		l.clusterController = l.release.start("--leader-elect=false", "--soak=1h")

		// The old password is switched off.
		l.setPassword("db", 1)
		l.awaitRunning(first, 1)
		l.awaitPending(liveWeb, string(cluster.AwaitingStage))
		l.crash("web", "hunter0")
		l.awaitRunning(liveWeb, 1)

		// A deploy needs the new value, on which another workload has failed.
		l.crash("first", "hunter2")
		l.setPassword("db", 2)
		l.awaitEvent(first, string(cluster.RolledBack))
		l.awaitRest(first)
		l.awaitPending(liveWeb, string(cluster.Halted))
		l.Kubelet.Crash(l.ns, func(start harness.Start) bool {
			return start.Labels["release"] == "2" && start.Env["PASSWORD"] != "hunter2"
		})
		l.patch(liveWeb, `spec: {template: {metadata: {labels: {release: "2"}}}}`)
		l.awaitRunning(liveWeb, 2)

		// The one that failed on the new value stays, though it now fails on the old one too.
		// It went back to the last value that had soaked.
		l.crash("first", "hunter0")
		harness.Eventually(l.t, func() error { return clusterExpect("the pods that run", len(l.running(first)), 0) })
		l.catchUp()
		l.must(clusterExpect("the pins", l.pins(first), good))
		l.awaitProblem(first, "Halted")
	})
}
