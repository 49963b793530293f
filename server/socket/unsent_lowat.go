//go:build linux || darwin

package socket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// LimitUnsent keeps the kernel from queueing megabytes for a peer that has stopped
// reading. It leaves the bytes in flight alone, so a fast link stays fast.
func LimitUnsent(c net.Conn) {
	direct, ok := beneathTLS(c).(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := direct.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a socket that refuses the option still works
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 16<<10)
		})
	}
}
