//go:build unix

package socket

import "syscall"

// A directWriter writes what a socket takes at once, and never waits.
type directWriter struct {
	data    []byte
	taken   int
	attempt func(fd uintptr) bool // made once, so that a write allocates nothing
}

// write returns how much was taken. A broken socket takes nothing, and the write that
// waits for the rest finds out why.
func (w *directWriter) write(socket syscall.RawConn, data []byte) int {
	if w.attempt == nil {
		w.attempt = func(fd uintptr) bool {
			w.taken, _ = syscall.Write(int(fd), w.data)
			return true
		}
	}
	w.data, w.taken = data, 0
	_ = socket.Write(w.attempt)
	return max(w.taken, 0)
}
