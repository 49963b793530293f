package socket

import (
	"runtime"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway"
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
	arrived  chan struct{}
	counters *gateway.Counters

	mu      sync.Mutex
	waiting []*conn
	since   time.Time // when the first of them came

	// Its own goroutine only.
	out                    *protocol.Buffer
	visits                 []visit
	sweep                  uint64    // counts from 1
	dueSince, restingSince time.Time // no later than the first of each came
}

func newSweeper(counters *gateway.Counters) *sweeper {
	return &sweeper{arrived: make(chan struct{}, 1), counters: counters, out: newBuffer()}
}

// add makes the sweeper the flusher of c.
func (s *sweeper) add(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting = append(s.waiting, c); len(s.waiting) == 1 {
		s.since = time.Now()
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
			due, resting, s.dueSince = resting, due, s.restingSince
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
			if resting = append(resting, c); len(resting) == 1 {
				s.restingSince = s.since
			}
		} else {
			if due = append(due, c); len(due) == 1 {
				s.dueSince = s.since
			}
		}
	}
	clear(s.waiting)
	s.waiting = s.waiting[:0]
	return due, resting
}

func (s *sweeper) flushAll(conns []*conn) (took time.Duration) {
	s.sweep++
	start := time.Now()
	for len(conns) > 0 {
		conns = s.flushSome(conns)
	}
	end := time.Now()
	if s.out.Messages > 0 {
		s.counters.Delivered.Add(s.out.Messages)
		s.counters.Delivery.Observe(end.Sub(s.dueSince).Seconds())
		s.out.Messages = 0
	}
	return end.Sub(start)
}

// A visit is one write for one connection.
type visit struct {
	conn       *conn
	fd         int
	start, end int // of its frames in the sweeper's buffer
	taken      int
	status     gateway.Status
}

// flushSome visits the first few connections and returns the others. It gathers for all of them
// before it writes for any: a system call leaves the caches cold, and gathering wants them warm.
func (s *sweeper) flushSome(conns []*conn) (others []*conn) {
	const mostVisits = 32
	out, visits := s.out, s.visits[:0]
	for out.Bytes = out.Bytes[:0]; len(visits) < min(len(conns), mostVisits) && len(out.Bytes) < writeBytes; {
		c, start := conns[len(visits)], len(out.Bytes)
		status := c.gather(out, false)
		visits = append(visits, visit{conn: c, fd: c.fd, start: start, end: len(out.Bytes), status: status})
	}
	for i, v := range visits {
		if v.fd >= 0 && v.end > v.start {
			visits[i].taken = writeNow(v.fd, out.Bytes[v.start:v.end])
		}
	}
	for _, v := range visits {
		v.conn.finishVisit(s.sweep, v.status, v.taken, out.Bytes[v.start+v.taken:v.end])
	}
	clear(visits)
	s.visits = visits
	return conns[len(visits):]
}
