package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets garbage grow to the size of all that is in use, so that the work of collecting stays in proportion to
// what is allocated. But that work is only to follow pointers, and most of a large heap here is data without any.
// So the room for garbage goes by the memory that has pointers. A small heap keeps Go's default.
const leastHeadroom = 128 << 20

// headroomPercent returns the GOGC for the bytes that are in use, and those of them that a collection must scan.
func headroomPercent(live, scanned uint64) int {
	return int(min(100, max(10, 100*max(leastHeadroom, scanned/2)/max(1, live))))
}

// limitHeadroom sets GOGC after each collection until ctx ends, unless the operator has set it. A memory limit still holds.
func limitHeadroom(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const standard = 100
	defer debug.SetGCPercent(standard)
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	for percent := standard; ; {
		select {
		case <-ctx.Done():
			return
		case <-nextCollection():
		}
		metrics.Read(samples)
		wanted := headroomPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
		if wanted != percent { // to set it stops the world
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}

// nextCollection returns a channel that is closed after one.
func nextCollection() <-chan struct{} {
	done := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, done) // with a pointer, it shares its memory with nothing
	return done
}
