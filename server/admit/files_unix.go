//go:build unix

package admit

import (
	"math"
	"syscall"
)

// mostSockets leaves some of the process's descriptors to the store and to publishers.
func mostSockets() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt
	}
	files := int(min(limit.Cur, math.MaxInt32))
	return files - min(files/4, max(512, files/50))
}
