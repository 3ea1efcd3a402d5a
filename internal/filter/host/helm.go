package host

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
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

// HelmRollbackBug returns a warning if the Helm that runs the plugin cannot roll
// back onto an object that it kept. It returns "" if Helm does not say its version.
func HelmRollbackBug() string {
	helm := os.Getenv("HELM_BIN")
	if helm == "" {
		return ""
	}
	out, err := exec.Command(helm, "version", "--short").Output()
	version, _, _ := strings.Cut(strings.TrimSpace(string(out)), "+")
	if err != nil || !hasRollbackBug(version) {
		return ""
	}
	return fmt.Sprintf("Helm %s cannot roll back onto an object that it kept, so it is not told to keep old copies, and pods lose theirs during a rollout; upgrade to Helm 4.2", version)
}

func hasRollbackBug(version string) bool {
	var major, minor, patch int
	if n, _ := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d.%d", &major, &minor, &patch); n < 2 {
		return false
	}
	return major == 4 && (minor == 1 || (minor == 0 && patch < 5))
}
