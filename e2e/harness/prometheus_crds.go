package harness

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const prometheusOperator = "github.com/prometheus-operator/prometheus-operator@v0.94.0"

// PrometheusCRDs installs the Prometheus operator's own PodMonitor and PrometheusRule.
func (c *Cluster) PrometheusCRDs(t testing.TB) {
	t.Helper()
	var module struct{ Dir string }
	download := Command{Path: "go", Args: []string{"mod", "download", "-json", prometheusOperator}, Dir: t.TempDir()}
	must(t, json.Unmarshal([]byte(download.Output(t)), &module))
	var paths []string
	for _, resource := range []string{"podmonitors", "prometheusrules"} {
		paths = append(paths, filepath.Join(module.Dir, "example", "prometheus-operator-crd", "monitoring.coreos.com_"+resource+".yaml"))
	}
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true, MaxTime: patience})
	must(t, err)
}
