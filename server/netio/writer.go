package netio

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/push"
)

// A writer writes for its share of the connections, and never waits for any of them.
type writer struct {
	arrived  chan struct{}
	counters *gateway.Counters
	writers  int // how many the group has

	mu      sync.Mutex
	waiting line
	crowd   crowd
	few     line // instead of waiting, for those outside the crowd
	anyFew  atomic.Bool

	// Its own goroutine only.
	out       *push.Buffer
	visits    []visit
	sweep     uint64 // counts from 1
	ahead     line   // the few that are being written
	due       line   // to be written at once
	round     line   // what is left of the round under way
	next      line   // the round after it
	busyFrom  uint64 // connections written by this sweep or a later one wait for a round; zero if none do
	begun     uint64 // the first sweep of the round under way
	restUntil time.Time
}

// A line is connections that have something to send.
type line struct {
	conns []*Conn
	done  int       // how many of them have been visited
	since time.Time // no later than the first of them came
}

func (l *line) add(c *Conn, since time.Time) {
	if l.empty() {
		l.since = since
	}
	l.conns = append(l.conns, c)
}

func (l *line) empty() bool {
	return len(l.conns) == 0
}

func (l *line) reset() {
	clear(l.conns)
	l.conns, l.done = l.conns[:0], 0
}

func newWriter(counters *gateway.Counters, writers int) *writer {
	return &writer{arrived: make(chan struct{}, 1), counters: counters, writers: writers, out: new(push.Buffer)}
}

// add makes the writer the flusher of c.
func (w *writer) add(c *Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := &w.waiting
	if w.crowd.outside(c.payer.Load()) {
		l = &w.few
		w.anyFew.Store(true)
	}
	l.conns = append(l.conns, c)
	if len(l.conns) == 1 {
		l.since = time.Now()
		select {
		case w.arrived <- struct{}{}:
		default:
		}
	}
}

func (w *writer) run(quit <-chan struct{}) {
	restOver := time.NewTimer(0)
	defer restOver.Stop()
	for timed := true; ; runtime.Gosched() {
		select {
		case <-quit:
			return
		case <-w.arrived:
			if !w.roundsOwed() && time.Now().After(w.restUntil) {
				w.busyFrom = 0
			}
			w.sortArrivals()
			spent := w.flush(&w.due, math.MaxInt64)
			if spent.took >= longSweep && w.busyFrom == 0 {
				w.busyFrom, w.begun = w.sweep, w.sweep
				w.rest(spent)
			}
		case <-restOver.C:
			timed = false
			if w.round.empty() {
				w.round, w.next = w.next, w.round
				w.busyFrom, w.begun = w.begun, w.sweep+1
			}
			w.rest(w.flush(&w.round, maxWriteTime))
		}
		if !timed && w.roundsOwed() {
			timed = true
			restOver.Reset(time.Until(w.restUntil))
		}
	}
}

func (w *writer) roundsOwed() bool {
	return !w.round.empty() || !w.next.empty()
}

func (w *writer) rest(after effort) {
	w.restUntil = time.Now().Add(after.rest(w.writers))
}

// sortArrivals divides them into those to write now and those that wait for a round.
func (w *writer) sortArrivals() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.waiting.conns {
		if w.busyFrom != 0 && c.gathering.since >= w.busyFrom {
			w.next.add(c, w.waiting.since)
		} else {
			w.due.add(c, w.waiting.since)
		}
	}
	w.waiting.reset()
}

// flush is one sweep: it visits the connections of a line until the time is up.
func (w *writer) flush(l *line, limit time.Duration) (spent effort) {
	w.sweep++
	w.flushFew()
	start, first := time.Now(), l.done
	for l.done < len(l.conns) && spent.took < limit {
		l.done += w.visitSome(l.conns[l.done:])
		w.flushFew()
		spent.took = time.Since(start)
		spent.whole = spent.took * time.Duration(len(l.conns)) / time.Duration(l.done-first)
	}
	w.countDelivered(l)
	if l.done == len(l.conns) {
		l.reset()
	}
	return spent
}

// countDelivered reports the messages that have been written since the last call, as those of l.
func (w *writer) countDelivered(l *line) {
	if w.out.Messages > 0 {
		w.counters.Delivered.Add(w.out.Messages)
		w.counters.Delivery.Observe(time.Since(l.since).Seconds())
		w.out.Messages = 0
	}
}
