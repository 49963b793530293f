//go:build unix

package rig

import (
	"os/exec"
	"runtime"
)

// A Child is one life of a process. On Linux it cannot outlive the test that started it.
type Child struct {
	Cmd   *exec.Cmd
	Ended chan struct{} // closed once Cmd has its ProcessState
}

// StartChild starts cmd and waits for it in the background.
func StartChild(cmd *exec.Cmd) (*Child, error) {
	c := &Child{Cmd: cmd, Ended: make(chan struct{})}
	cmd.SysProcAttr = childAttributes()
	started := make(chan error)
	go func() {
		defer close(c.Ended)
		runtime.LockOSThread() // Linux ties the child's life to the thread that started it
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // the outcome is in ProcessState
	}()
	return c, <-started
}

// Exited reports whether the process has ended.
func (c *Child) Exited() bool {
	select {
	case <-c.Ended:
		return true
	default:
		return false
	}
}
