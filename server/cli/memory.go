package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A heap may grow to as much as twice what is in use, which saves a busy server CPU. A server of idle connections makes
// so little garbage that it can collect much sooner for next to nothing. It does that by asking for a collection:
// with a lower GOGC, the next burst would find no room, and wait for the collector.
const (
	quietPercent = 25       // of garbage that a quiet server holds
	leastRelease = 32 << 20 // bytes allocated before handing memory back is worth a collection
)

// A heap is the state of the process's memory at a moment.
type heap struct {
	at        time.Time
	live      uint64 // at the last collection
	held      uint64 // now, with the garbage
	allocated uint64 // ever
}

// A thrift decides how much garbage the process may hold.
type thrift struct {
	last, released heap
}

// step reports whether to collect now, and whether to hand free memory back to the system, which collects too.
func (t *thrift) step(now heap) (collect, release bool) {
	perSecond := float64(now.allocated-t.last.allocated) / now.at.Sub(t.last.at).Seconds()
	t.last = now
	if perSecond > float64(now.live)/100 {
		return false, false
	}
	release = now.allocated-t.released.allocated >= max(now.live, leastRelease) && now.at.Sub(t.released.at) >= time.Minute
	if release {
		t.released = now
	}
	return now.held > now.live+now.live*quietPercent/100, release
}

// tendMemory follows a thrift until ctx ends, unless GOGC says what to do.
func tendMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	t := thrift{last: readHeap()}
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		switch collect, release := t.step(readHeap()); {
		case release:
			debug.FreeOSMemory()
		case collect:
			runtime.GC()
		}
	}
}

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heap{at: time.Now(), live: samples[0].Value.Uint64(), held: samples[1].Value.Uint64(), allocated: samples[2].Value.Uint64()}
}
