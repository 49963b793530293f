package socket

import (
	"runtime"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/protocol"
)

// A write costs microseconds and a frame nanoseconds, so a busy node gains by letting
// frames gather. After a sweep that took a while, the connections that it wrote rest for a
// share of that time, which also lets publishes in. Every other connection is written at once.
const (
	longSweep = 500 * time.Microsecond
	restShare = 0.75
	mostRest  = 20 * time.Millisecond
)

// A sweeper writes for its share of the connections, and never waits for any of them.
type sweeper struct {
	arrived chan struct{}

	mu      sync.Mutex
	waiting []*conn

	// Its own goroutine only.
	out    *protocol.Buffer
	direct directWriter
	sweep  uint64 // counts from 1
}

func newSweeper() *sweeper {
	return &sweeper{arrived: make(chan struct{}, 1), out: newBuffer()}
}

// add makes the sweeper the flusher of c.
func (s *sweeper) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting = append(s.waiting, c); len(s.waiting) == 1 {
		select {
		case s.arrived <- struct{}{}:
		default:
		}
	}
}

func (s *sweeper) run(quit <-chan struct{}) {
	var (
		due, resting []*conn
		restFrom     uint64 // connections written by this sweep or a later one rest; zero if none do
		restOver     = time.NewTimer(0)
	)
	defer restOver.Stop()
	for {
		select {
		case <-quit:
			return
		case <-s.arrived:
		case <-restOver.C:
			restFrom = 0
			due, resting = resting, due
		}
		due, resting = s.take(due, resting, restFrom)

		if took := s.flushAll(due); took >= longSweep && restFrom == 0 {
			restFrom = s.sweep
			restOver.Reset(min(time.Duration(restShare*float64(took)), mostRest))
		}
		clear(due)
		due = due[:0]
		runtime.Gosched()
	}
}

// take sorts the connections that have arrived into those to write now and those that rest.
func (s *sweeper) take(due, resting []*conn, restFrom uint64) (_, _ []*conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.waiting {
		if restFrom != 0 && c.lastSweep >= restFrom {
			resting = append(resting, c)
		} else {
			due = append(due, c)
		}
	}
	clear(s.waiting)
	s.waiting = s.waiting[:0]
	return due, resting
}

func (s *sweeper) flushAll(conns []*conn) (took time.Duration) {
	s.sweep++
	start := time.Now()
	for _, c := range conns {
		c.flush(s)
	}
	return time.Since(start)
}
