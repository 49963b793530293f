package rights

import "github.com/tidegate/tidegate/internal/fifo"

// A lane is a reason to ask. The lanes take turns, so that none can hold up another.
type lane uint8

const (
	callersLane  lane = iota // a request waits for the answer
	rechecksLane             // a subscription is in doubt
	renewalsLane             // the answer of a subscription has run out
	laneCount
)

// A queue decides which flight is sent next: each lane in turn, and within a lane each user in turn.
type queue struct {
	lines map[lineKey]*line
	ready [laneCount][]*line // those that have a flight and may send it
	last  lane
}

type lineKey struct {
	user string
	lane lane
}

// A line is one user's flights in one lane.
type line struct {
	lineKey
	waiting []*flight // some may have been sent from another lane, or abandoned
	running int
	ready   bool
}

// length returns how many of a user's flights wait in a lane.
func (q *queue) length(k lineKey) int {
	if l := q.lines[k]; l != nil {
		return len(l.waiting)
	}
	return 0
}

func (q *queue) add(k lineKey, f *flight) {
	l := q.lines[k]
	if l == nil {
		if q.lines == nil {
			q.lines = map[lineKey]*line{}
		}
		l = &line{lineKey: k}
		q.lines[k] = l
	}
	l.waiting = append(l.waiting, f)
	q.settle(l)
}

// take returns the next flight, from a line that has fewer than width running. [queue.finish] must follow.
func (q *queue) take(width int) (*flight, *line) {
	for empty := lane(0); empty < laneCount; {
		q.last = (q.last + 1) % laneCount
		ready := &q.ready[q.last]
		if len(*ready) == 0 {
			empty++
			continue
		}
		empty = 0
		l := fifo.Pop(ready)
		l.ready = false
		if l.running >= width {
			continue // until one of those finishes
		}
		f := l.next()
		if f != nil {
			l.running++
		}
		q.settle(l)
		if f != nil {
			return f, l
		}
	}
	return nil, nil
}

func (l *line) next() *flight {
	for len(l.waiting) > 0 {
		f := fifo.Pop(&l.waiting)
		f.queued[l.lane] = false
		if f.cancel == nil && !f.over {
			return f
		}
	}
	return nil
}

func (q *queue) finish(l *line) {
	l.running--
	q.settle(l)
}

// settle gives a line its place at the end of its lane, or forgets one that has nothing.
func (q *queue) settle(l *line) {
	switch {
	case l.ready:
	case len(l.waiting) > 0:
		l.ready, q.ready[l.lane] = true, append(q.ready[l.lane], l)
	case l.running == 0:
		delete(q.lines, l.lineKey)
	}
}
