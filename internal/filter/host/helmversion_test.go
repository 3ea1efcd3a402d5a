package host

import (
	"strings"
	"testing"
)

func TestOnlyPrints(t *testing.T) {
	for command, want := range map[string]bool{
		"template demo ./chart":                          true,
		"--debug template demo ./chart --dry-run=server": true,
		"-n upgrade template install ./chart":            true,
		"--namespace=apps template demo ./chart":         true,
		"upgrade --install template ./chart":             false,
		"--kube-context template install demo ./chart":   false,
		"upgrade demo ./chart --dry-run":                 false,
		// helm-diff's call.
		"template demo ./chart --validate --is-upgrade --dry-run=client": false,
	} {
		if got := onlyPrints(strings.Fields(command + " --post-renderer keyturn")); got != want {
			t.Errorf("helm %s: got %t", command, got)
		}
	}
	t.Setenv("HELM_PLUGIN_NAME", "diff")
	if onlyPrints([]string{"template", "demo", "./chart"}) {
		t.Error("helm-diff's preview of a first install passes for a plain template")
	}
}
