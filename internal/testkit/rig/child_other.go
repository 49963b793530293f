//go:build unix && !linux

package rig

import "syscall"

// childAttributes leaves a child in the rig's process group. Nothing here ends it with
// a rig that dies unclosed, so a terminal's Ctrl-C has to reach it.
func childAttributes() *syscall.SysProcAttr {
	return nil
}
