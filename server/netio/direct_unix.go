//go:build unix && !linux

package netio

import "syscall"

// writeNow returns how much a socket took at once.
func writeNow(fd int, data []byte) int {
	n, _ := syscall.Write(fd, data)
	return max(n, 0)
}
