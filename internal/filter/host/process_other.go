//go:build !linux

package host

import gopsutil "github.com/shirou/gopsutil/v4/process"

func describeProcess(pid int) process {
	p := gopsutil.Process{Pid: int32(pid)}
	program, _ := p.Exe()
	args, _ := p.CmdlineSlice()
	parent, _ := p.Ppid()
	return process{program, args, int(parent)}
}
