package rig

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from a child, and ends the child if the rig dies unclosed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
