//go:build node

// Package node tests against a real kubelet, containerd and runc, in the
// emulated machine that hack/guest.sh makes. `make e2e-node` runs it.
package node

import (
	"os"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
