package socket

import (
	"bytes"

	"github.com/tidegate/tidegate/gateway/fanout"
)

// A visit is one write for one connection.
type visit struct {
	conn       *conn
	fd         int
	start, end int // of its frames in the sweeper's buffer
	taken      int
	status     fanout.Status
}

// visitSome visits the first few connections and returns their number. It gathers for all of them
// before it writes for any: a system call leaves the caches cold, and gathering wants them warm.
func (s *sweeper) visitSome(conns []*conn) int {
	const mostVisits = 32
	out, visits := s.out, s.visits[:0]
	for out.Bytes = out.Bytes[:0]; len(visits) < min(len(conns), mostVisits) && len(out.Bytes) < writeBytes; {
		c, start := conns[len(visits)], len(out.Bytes)
		status := c.gather(out, false)
		start = c.seal(out, start)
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
	return len(visits)
}

// finishVisit follows a sweeper's write, which left rest unwritten.
func (c *conn) finishVisit(sweep uint64, status fanout.Status, taken int, rest []byte) {
	c.wrote(taken)
	if c.lastSweep = 0; status == fanout.Idle {
		c.lastSweep = sweep
	}
	if len(rest) > 0 || status == fanout.NeedsDisk {
		go c.flushSlowly(bytes.Clone(rest), status)
		return
	}
	c.endFlush()
}
