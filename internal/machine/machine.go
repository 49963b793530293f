// Package machine says what the system allows this process: open files and memory.
package machine

import (
	"math"
	"os"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Memory returns the bytes that the process may use: the least of its cgroup's limit, the
// machine's memory and GOMEMLIMIT. If it knows none of them, it returns [math.MaxInt64].
func Memory() int64 { return memory() }

// memory looks once, so that it never takes the limit of [LimitHeap] for the operator's.
var memory = sync.OnceValue(func() int64 {
	least := uint64(debug.SetMemoryLimit(-1))
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil && limit > 0 {
			least = min(least, limit)
		}
	}
	return int64(least)
})

// LimitHeap has Go collect garbage before the process runs out of [Memory], unless GOMEMLIMIT says when.
func LimitHeap() {
	if limit := Memory(); os.Getenv("GOMEMLIMIT") == "" && limit < math.MaxInt64 {
		debug.SetMemoryLimit(limit / 10 * 9) // the rest is for the kernel's buffers and the program itself
	}
}
