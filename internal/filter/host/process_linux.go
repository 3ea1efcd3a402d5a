package host

import (
	"fmt"
	"os"
	"strings"
)

// describeProcess reads /proc itself. To name a parent, gopsutil first surveys the
// machine, which would add a sixth to the time of a small run.
func describeProcess(pid int) process {
	dir := fmt.Sprintf("/proc/%d/", pid)
	args, _ := os.ReadFile(dir + "cmdline")
	status, _ := os.ReadFile(dir + "status")
	p := process{program: dir + "exe", args: strings.Split(string(args), "\x00")}
	_, parent, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(parent, &p.parent)
	return p
}
