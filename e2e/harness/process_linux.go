package harness

import "syscall"

// dieWithParent ends a child even when the tests panic or time out.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
