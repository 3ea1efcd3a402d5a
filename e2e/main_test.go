// Package e2e tests keyturn's programs against real hosts and a real control
// plane. The tests share one cluster, which starts when the first asks for it.
package e2e

import (
	"fmt"
	"os"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

func TestMain(m *testing.M) {
	status := harness.Main(m)
	if err := guideCoverage(); status == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}
