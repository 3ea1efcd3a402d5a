package harness

import "testing"

// Server returns the path of redis-server, redis-cli, vault, openssl or argocd.
func Server(t testing.TB, name string) string {
	t.Helper()
	path, err := toolPath("servers", name)
	must(t, err)
	return path
}
