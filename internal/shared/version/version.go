// Package version says which build of keyturn is running.
package version

import "runtime/debug"

// stamp is set by the linker in a release build.
var stamp string

// String returns the release's version, else what Go recorded at build time.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
