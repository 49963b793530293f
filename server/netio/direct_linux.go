package netio

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// writeNow returns how much a socket took at once. A broken one takes nothing, and the
// write that waits for the rest finds out why.
//
// It is the most frequent system call of a busy node. sendto skips the file layer that write
// goes through, and a call that cannot block need not tell the scheduler.
func writeNow(fd int, data []byte) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
