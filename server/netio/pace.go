package netio

import (
	"time"

	"github.com/tidegate/tidegate/internal/push"
)

// A write costs microseconds and a frame nanoseconds, so a busy node gains by letting frames
// gather. Once a sweep has taken a while, connections that were sent messages a moment ago are
// served in rounds: a short time of writing, then a rest, which also lets publishes in. Every
// other connection is written at once.
const (
	longSweep    = 500 * time.Microsecond
	maxWriteTime = 2 * time.Millisecond
	restShare    = 0.75                  // of the time spent writing
	longRound    = 25 * time.Millisecond // with its rests; further cores go to keeping rounds this short
)

// An effort is the time that a writer has spent on a part of a line.
type effort struct {
	took  time.Duration
	whole time.Duration // what all of the line would take at that pace
}

// rest returns how long one of so many writers rests after e. Between them they write as often as
// one alone would, since more writes only cost more, unless that would make a round long.
func (e effort) rest(writers int) time.Duration {
	if e.whole == 0 {
		return 0
	}
	alone := (1 + restShare) * float64(e.whole)
	round := max(alone, min(alone*float64(writers), float64(longRound)))
	return time.Duration((round/float64(e.whole) - 1) * float64(min(e.took, 2*maxWriteTime)))
}

// A gathering says whether a connection's next write may wait for a round.
type gathering struct {
	since uint64 // the sweep of its last write, or zero if the next must not wait
	full  bool   // that write left something over
}

// note follows a write. A client that only gets replies is waiting for them. One that has filled two
// writes in a row is behind, while what a single one leaves over is not yet worth a write of its own.
func (g *gathering) note(sweep uint64, status push.Status, messages bool) {
	full := status != push.Idle
	if !messages || full && g.full {
		sweep = 0
	}
	g.since, g.full = sweep, full
}
