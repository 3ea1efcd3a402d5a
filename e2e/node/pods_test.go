//go:build node

package node

import (
	"flag"
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/e2e/harness"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
)

var update = flag.Bool("update", false, "write the recordings of pods again")

const (
	// lean spares the emulated node what no test needs.
	lean = "automountServiceAccountToken: false, enableServiceLinks: false, dnsPolicy: Default"
	// A probe of port 8080 passes once httpd runs, and one of port 9 never does.
	readiness = "readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}"
	failing   = "{tcpSocket: {port: 9}, initialDelaySeconds: 8, periodSeconds: 2, failureThreshold: 2, terminationGracePeriodSeconds: 2}"
	serve     = "httpd -p 8080; sleep 9999 & wait"
	works     = "trap 'exit 0' TERM; " + serve
	crashes   = "sleep 2; exit 1"
)

func container(name, script, more string) string {
	return fmt.Sprintf("[{name: %s, image: %q, command: [sh, -c, %q], %s}]", name, harness.GuestImage, script, more)
}

func app(script, more string) string { return "containers: " + container("app", script, more) }

// specs has a real pod for each of kubelet.Cases.
var specs = map[string]string{
	"healthy":             app(works, readiness),
	"slow-stop":           app(serve, readiness) + ", terminationGracePeriodSeconds: 20",
	"exits":               app(crashes, readiness),
	"exits-with-no-probe": app("sleep 8; exit 1", ""),
	"ready-then-exits":    app("httpd -p 8080; sleep 10; exit 1", readiness),
	"never-ready":         app("trap 'exit 0' TERM; sleep 9999 & wait", readiness),
	"liveness-143":        app("trap 'exit 143' TERM; "+serve, readiness+", livenessProbe: "+failing),
	"liveness-0":          app(works, readiness+", livenessProbe: "+failing),
	"startup-137":         app(serve, readiness+", startupProbe: "+failing),
	"init-exits":          app(works, readiness) + ", initContainers: " + container("init", crashes, ""),
	"sidecar-exits":       app(works, readiness) + ", initContainers: " + container("sidecar", crashes, "restartPolicy: Always, readinessProbe: {tcpSocket: {port: 9}}"),
	"oom":                 app("httpd -p 8080; sleep 7; exec dd if=/dev/zero of=/dev/null bs=200M", readiness+", resources: {limits: {memory: 32Mi}}"),
	"no-key-in-env":       app(works, readiness+", env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]"),
	"no-key-in-volume": app(works, readiness+", volumeMounts: [{name: db, mountPath: /db}]") +
		", volumes: [{name: db, secret: {secretName: db, items: [{key: password, path: password}]}}]",
	"no-image":      "containers: [{name: app, image: 'app.test/absent:1'}]",
	"unschedulable": app(works, readiness) + ", nodeSelector: {absent: label}",
}

func TestPodsAreAsTheModelSays(t *testing.T) {
	c := harness.NodeCluster(t)
	for _, one := range kubelet.Cases {
		t.Run(one.Name, func(t *testing.T) {
			t.Parallel()
			var spec corev1.PodSpec
			clustertest.Must(t, yaml.UnmarshalStrict([]byte("{"+lean+", "+specs[one.Name]+"}"), &spec))
			recording := c.Record(t, c.Namespace(t), spec, one, nil)
			text, err := recording.Format()
			clustertest.Must(t, err)
			if err := one.Compare(recording, one.Play(spec)); err != nil {
				t.Errorf("%v\n%s", err, text)
			}
			if *update {
				clustertest.Must(t, os.WriteFile(harness.Root("internal", "cluster", "clustertest", "kubelet", "testdata", one.Name+".txt"), []byte(text), 0o644))
			}
		})
	}
}
