package livepins

import (
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
	"keyturn.dev/keyturn/e2e/support/expect"
	"keyturn.dev/keyturn/e2e/support/sample"
	"keyturn.dev/keyturn/e2e/support/site"
	"keyturn.dev/keyturn/internal/shared/marks"
)

func TestEnableProtectsAndDisableLeavesNothing(t *testing.T) {
	s := site.New(t)
	s.RecordCRD(t)
	livePin := func() string { return s.Get("Namespace/" + s.NS).GetAnnotations()[marks.LivePin] }
	s.ExpectLine(s.Run(1, s.PluginCommand("enable", "--timeout=0")), "admission does not act")
	s.Must(expect.Equal("the annotation, with no admission", livePin(), ""))

	release := s.InstallAdmission("policy", "sync.soak=100ms", "sync.watch=1s")
	s.ExpectLine(s.Run(0, s.PluginCommand("enable", "secret/other")), "is protected")
	s.SetPassword("db", 0)
	s.Deploy(site.Web, "", sample.Pod("db"))
	s.ExpectLine(s.Run(0, s.PluginCommand("enable", "db", "--dry-run")), site.Web, "single pod, no readiness probe", "at once")
	s.ExpectLine(s.Run(3, s.PluginCommand("enable", "db", "--timeout=0")), site.Web, "no controller or sync has rolled it")
	s.Must(expect.Equal("the annotation", livePin(), "secret/db,secret/other"))

	l := site.Live{Controller: release.Start("--leader-elect=false"), Release: release}
	s.ExpectLine(s.Run(0, s.PluginCommand("enable")), "is protected")
	s.AwaitDeletedPods()
	s.Must(expect.Equal("what the pod reads", s.Kubectl("get", "pods", "--output=jsonpath={..secretKeyRef.name}"), l.CopyOf(site.Web, "secret/db")))

	s.Kubelet.Crash(s.NS, harness.Got(site.Password(site.BadPassword)))
	s.SetPassword("db", site.BadPassword)
	s.AwaitEvent(site.Web, "Halted")
	s.ExpectLine(s.Run(1, s.PluginCommand("disable")), "secret/db is halted")
	s.SetPassword("db", 1)
	l.AwaitRunning(site.Web, 1)

	s.ExpectLine(s.Run(0, s.PluginCommand("disable")), "has no live pins")
	s.Must(expect.Equal("the annotation and the pins", livePin()+l.Pins(site.Web), ""))
	s.Must(expect.Equal("what is left", strings.TrimSpace(s.Kubectl("get", "secrets,rotationrecords", "--output=name")), "secret/db"))
}
