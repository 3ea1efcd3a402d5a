package host

import (
	"fmt"
	"io"
	"os"
	"runtime"
)

// IsHelmPlugin reports whether Helm 4 runs this process as its plugin. Another
// plugin, such as helm-diff under Helm 3, passes on its own name.
func IsHelmPlugin() bool { return os.Getenv("HELM_PLUGIN_NAME") == "keyturn" }

// HelmStderr returns where a plugin's messages reach the user. Helm 4 drops what
// a post-renderer writes to its own stderr, even when it fails.
func HelmStderr(own *os.File) io.Writer {
	terminal := "/dev/tty"
	if runtime.GOOS == "windows" {
		terminal = "CONOUT$"
	}
	for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), terminal} {
		// Appending keeps a log file that Helm's stderr goes to from being overwritten.
		helms, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			continue
		}
		if sameFile(helms, own) {
			break
		}
		return io.MultiWriter(own, helms)
	}
	return own
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
