package testkit

import "runtime"

// LiveHeap returns the bytes that the whole process has in use, without its garbage and its pools.
func LiveHeap() int {
	runtime.GC()
	runtime.GC() // a pool takes two
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
