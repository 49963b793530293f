//go:build unix

package machine

import (
	"math"
	"syscall"
)

// Files returns how many descriptors the process may have open. Go raises that to the hard limit at the start.
func Files() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
