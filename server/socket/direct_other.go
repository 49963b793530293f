//go:build !unix

package socket

import "syscall"

// A directWriter takes nothing on this system, so every write goes the way that may wait.
type directWriter struct{}

func (*directWriter) write(syscall.RawConn, []byte) int { return 0 }
