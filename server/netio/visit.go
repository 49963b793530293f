package netio

import (
	"bytes"

	"github.com/tidegate/tidegate/internal/push"
)

// WriteBytes is what a protocol should gather for one write. With the frame that passes it, that is
// still one packet to the kernel, which cuts at 64 KiB and takes half as long again for a second.
const WriteBytes = 60 << 10

// A visit is one write for one connection.
type visit struct {
	conn       *Conn
	fd         int
	start, end int // of its frames in the writer's buffer
	taken      int
	status     push.Status
	messages   bool // it has some, and not only replies
}

// visitSome visits the first few connections and returns their number. It gathers for all of them
// before it writes for any: a system call leaves the caches cold, and gathering wants them warm.
func (w *writer) visitSome(conns []*Conn) int {
	const maxVisits = 32
	out, visits := w.out, w.visits[:0]
	for out.Bytes = out.Bytes[:0]; len(visits) < min(len(conns), maxVisits) && len(out.Bytes) < WriteBytes; {
		c, start, messages := conns[len(visits)], len(out.Bytes), out.Messages
		status := c.owner.Gather(out, false)
		start = c.encrypt(out, start)
		visits = append(visits, visit{conn: c, fd: c.fd, start: start, end: len(out.Bytes), status: status, messages: out.Messages > messages})
	}
	for i, v := range visits {
		if v.fd >= 0 && v.end > v.start {
			visits[i].taken = writeNow(v.fd, out.Bytes[v.start:v.end])
		}
	}
	for _, v := range visits {
		v.conn.gathering.note(w.sweep, v.status, v.messages)
		v.conn.finishVisit(v.status, v.taken, out.Bytes[v.start+v.taken:v.end])
	}
	clear(visits)
	w.visits = visits
	return len(visits)
}

// finishVisit follows a writer's write, which left rest unwritten.
func (c *Conn) finishVisit(status push.Status, taken int, rest []byte) {
	c.wrote(taken)
	if len(rest) > 0 || status == push.NeedsFetch {
		go c.flushSlowly(bytes.Clone(rest), status)
		return
	}
	c.endFlush()
}
