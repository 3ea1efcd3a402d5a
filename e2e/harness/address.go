package harness

import "testing"

// FreeAddress returns "127.0.0.1:port" for a server to listen on. The port is
// kept for it until the run ends, also while it restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeAddress()
	must(t, err)
	return address
}
