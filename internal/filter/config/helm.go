package config

import (
	"fmt"
	"strings"
)

// HelmVersion is a version of Helm, such as v3.19.0.
type HelmVersion string

// UnknownHelm stands for a Helm that did not say its version.
const UnknownHelm HelmVersion = "unknown"

func (v HelmVersion) numbers() (major, minor, patch int, ok bool) {
	n, _ := fmt.Sscanf(strings.TrimPrefix(string(v), "v"), "%d.%d.%d", &major, &minor, &patch)
	return major, minor, patch, n >= 2
}

// IsValid reports whether it starts with at least a major and a minor number.
func (v HelmVersion) IsValid() bool {
	_, _, _, ok := v.numbers()
	return ok
}

// CanKeep reports whether this Helm is known to roll back onto an object that it
// was told to keep. The others fail with "no Secret with the name ... found".
func (v HelmVersion) CanKeep() bool {
	switch major, minor, patch, _ := v.numbers(); major {
	case 3:
		return minor > 22 || minor == 22 && patch >= 1
	case 4:
		return minor >= 2 || minor == 0 && patch >= 5
	default:
		return major > 4
	}
}
