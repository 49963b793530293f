//go:build linux || darwin

package netio

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps the kernel from queueing megabytes for a peer that has stopped reading.
// It leaves the bytes in flight alone, so a fast link stays fast. It is the Control of a
// listener, whose sockets inherit the option.
func limitUnsent(_, _ string, listener syscall.RawConn) error {
	return listener.Control(func(fd uintptr) { // a socket that refuses the option still works
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 16<<10)
	})
}
