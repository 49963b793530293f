// Package machine says what the system allows this process: open files and memory.
package machine

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// StoreFiles returns how many of [Files] are reserved for the store. It must keep within
// them, counting its tables, its logs and the files that it is writing.
func StoreFiles() int {
	const least, most = 96, 1024 // Pebble caches at least 64 tables, and by default 1,000
	return min(max(Files()/8, least), most)
}

// Memory returns the bytes that the process may use: its cgroup's limit or the machine's
// memory, whichever is less. If it knows neither, it returns [math.MaxInt64].
func Memory() int64 {
	least := uint64(math.MaxInt64)
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil && limit > 0 {
			least = min(least, limit)
		}
	}
	return int64(least)
}
