package netio

import (
	"bytes"

	"github.com/tidegate/tidegate/internal/push"
)

// A visit is one write for one connection.
type visit struct {
	conn       *Conn
	fd         int
	start, end int // of its frames in the writer's buffer
	taken      int
	status     push.Status
}

// visitSome visits the first few connections and returns their number. It gathers for all of them
// before it writes for any: a system call leaves the caches cold, and gathering wants them warm.
func (w *writer) visitSome(conns []*Conn) int {
	const maxVisits, maxBytes = 32, 64 << 10
	out, visits := w.out, w.visits[:0]
	for out.Bytes = out.Bytes[:0]; len(visits) < min(len(conns), maxVisits) && len(out.Bytes) < maxBytes; {
		c, start := conns[len(visits)], len(out.Bytes)
		status := c.owner.Gather(out, false)
		start = c.encrypt(out, start)
		visits = append(visits, visit{conn: c, fd: c.fd, start: start, end: len(out.Bytes), status: status})
	}
	for i, v := range visits {
		if v.fd >= 0 && v.end > v.start {
			visits[i].taken = writeNow(v.fd, out.Bytes[v.start:v.end])
		}
	}
	for _, v := range visits {
		v.conn.finishVisit(w.sweep, v.status, v.taken, out.Bytes[v.start+v.taken:v.end])
	}
	clear(visits)
	w.visits = visits
	return len(visits)
}

// finishVisit follows a writer's write, which left rest unwritten.
func (c *Conn) finishVisit(sweep uint64, status push.Status, taken int, rest []byte) {
	c.wrote(taken)
	c.lastSweep = 0
	if status == push.Idle {
		c.lastSweep = sweep
	}
	if len(rest) > 0 || status == push.NeedsFetch {
		go c.flushSlowly(bytes.Clone(rest), status)
		return
	}
	c.endFlush()
}
