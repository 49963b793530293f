package socket

import (
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A write costs microseconds and a frame nanoseconds, so a busy node gains by letting frames
// gather. Once a sweep has taken a while, connections that were written a moment ago are
// served in rounds: a stint of writing, then a rest, which also lets publishes in. Every
// other connection is written at once.
const (
	longSweep = 500 * time.Microsecond
	stint     = 2 * time.Millisecond
	restShare = 0.75 // of the time spent writing
)

// A sweeper writes for its share of the connections, and never waits for any of them.
type sweeper struct {
	arrived  chan struct{}
	counters *gateway.Counters

	mu      sync.Mutex
	waiting line

	// Its own goroutine only.
	out       *protocol.Buffer
	visits    []visit
	sweep     uint64 // counts from 1
	due       line   // to be written at once
	round     line   // what is left of the round under way
	next      line   // the round after it
	busyFrom  uint64 // connections written by this sweep or a later one wait for a round; zero if none do
	begun     uint64 // the first sweep of the round under way
	restUntil time.Time
}

// A line is connections that have something to send.
type line struct {
	conns []*conn
	done  int       // how many of them have been visited
	since time.Time // no later than the first of them came
}

func (l *line) add(c *conn, since time.Time) {
	if l.conns = append(l.conns, c); len(l.conns) == 1 {
		l.since = since
	}
}

func (l *line) empty() bool {
	return len(l.conns) == 0
}

func (l *line) reset() {
	clear(l.conns)
	l.conns, l.done = l.conns[:0], 0
}

func newSweeper(counters *gateway.Counters) *sweeper {
	return &sweeper{arrived: make(chan struct{}, 1), counters: counters, out: newBuffer()}
}

// add makes the sweeper the flusher of c.
func (s *sweeper) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting.conns = append(s.waiting.conns, c); len(s.waiting.conns) == 1 {
		s.waiting.since = time.Now()
		select {
		case s.arrived <- struct{}{}:
		default:
		}
	}
}

func (s *sweeper) run(quit <-chan struct{}) {
	restOver := time.NewTimer(0)
	defer restOver.Stop()
	for timed := true; ; runtime.Gosched() {
		select {
		case <-quit:
			return
		case <-s.arrived:
			if !s.roundsOwed() && time.Now().After(s.restUntil) {
				s.busyFrom = 0
			}
			s.sortArrivals()
			if took := s.flush(&s.due, math.MaxInt64); took >= longSweep && s.busyFrom == 0 {
				s.busyFrom, s.begun = s.sweep, s.sweep
				s.rest(took)
			}
		case <-restOver.C:
			if timed = false; s.round.empty() {
				s.round, s.next = s.next, s.round
				s.busyFrom, s.begun = s.begun, s.sweep+1
			}
			s.rest(s.flush(&s.round, stint))
		}
		if !timed && s.roundsOwed() {
			timed = true
			restOver.Reset(time.Until(s.restUntil))
		}
	}
}

func (s *sweeper) roundsOwed() bool {
	return !s.round.empty() || !s.next.empty()
}

func (s *sweeper) rest(worked time.Duration) {
	s.restUntil = time.Now().Add(time.Duration(restShare * float64(min(worked, 2*stint))))
}

// sortArrivals divides them into those to write now and those that wait for a round.
func (s *sweeper) sortArrivals() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.waiting.conns {
		if s.busyFrom != 0 && c.lastSweep >= s.busyFrom {
			s.next.add(c, s.waiting.since)
		} else {
			s.due.add(c, s.waiting.since)
		}
	}
	s.waiting.reset()
}

// flush is one sweep: it visits the connections of a line until the time is up.
func (s *sweeper) flush(l *line, most time.Duration) (took time.Duration) {
	s.sweep++
	start := time.Now()
	for l.done < len(l.conns) && took < most {
		l.done += s.visitSome(l.conns[l.done:])
		took = time.Since(start)
	}
	if s.out.Messages > 0 {
		s.counters.Delivered.Add(s.out.Messages)
		s.counters.Delivery.Observe((start.Sub(l.since) + took).Seconds())
		s.out.Messages = 0
	}
	if l.done == len(l.conns) {
		l.reset()
	}
	return took
}
