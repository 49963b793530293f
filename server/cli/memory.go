package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap grow to twice what is in use, which saves a busy server CPU. A server of
// idle connections makes so little garbage that it can collect much sooner for next to nothing.
const (
	busyPercent  = 100 // GOGC
	quietPercent = 25
	leastRelease = 32 << 20 // bytes allocated before handing memory back is worth a collection
)

// A heap is the state of the process's memory at a moment.
type heap struct {
	at              time.Time
	live, allocated uint64
}

// A thrift decides how much garbage the process may hold.
type thrift struct {
	last, released heap
}

// step returns the setting for the collector, and whether to hand free memory back to the system now.
func (t *thrift) step(now heap) (percent int, release bool) {
	perSecond := float64(now.allocated-t.last.allocated) / now.at.Sub(t.last.at).Seconds()
	t.last = now
	if perSecond > float64(now.live)/100 {
		return busyPercent, false
	}
	release = now.allocated-t.released.allocated >= max(now.live, leastRelease) && now.at.Sub(t.released.at) >= time.Minute
	if release {
		t.released = now
	}
	return quietPercent, release
}

// tendMemory follows a thrift until ctx ends, unless GOGC says what to do.
func tendMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	t, set := thrift{last: readHeap()}, busyPercent
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		percent, release := t.step(readHeap())
		if percent != set { // setting it stops the world
			debug.SetGCPercent(percent)
			set = percent
		}
		if release {
			debug.FreeOSMemory()
		}
	}
}

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heap{at: time.Now(), live: samples[0].Value.Uint64(), allocated: samples[1].Value.Uint64()}
}
