// Package version says which build of keyturn is running.
//
// The file VERSION is the one place that states the release's number. Helm reads
// only literals, so `make version` copies it into plugin.yaml and Chart.yaml.
package version

import (
	_ "embed"
	"runtime/debug"
	"strings"
)

//go:embed VERSION
var file string

func number() string { return strings.TrimSpace(file) }

// String returns the release's number. A build for which Go recorded a commit
// adds that, as in 1.2.3+0123456789ab.dirty. The archives and the image record none.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return number()
	}
	return number() + commit(info.Settings)
}

func commit(settings []debug.BuildSetting) string {
	var revision, dirty string
	for _, setting := range settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = ".dirty"
		}
	}
	if revision == "" {
		return ""
	}
	return "+" + revision[:min(len(revision), 12)] + dirty
}
