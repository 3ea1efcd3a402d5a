package host

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// describeProcess reads /proc itself. To name a parent, gopsutil first surveys the
// machine, which takes a tenth of a small run.
func describeProcess(pid int) process {
	dir := fmt.Sprintf("/proc/%d/", pid)
	args, _ := os.ReadFile(dir + "cmdline")
	p := process{program: dir + "exe", args: strings.Split(string(args), "\x00")}
	// The name in brackets may hold anything. The state and the parent follow it.
	stat, _ := os.ReadFile(dir + "stat")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 {
		p.parent, _ = strconv.Atoi(fields[1])
	}
	return p
}
