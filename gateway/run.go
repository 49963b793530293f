package gateway

import (
	"sync"

	"github.com/tidegate/tidegate/internal/protocol"
)

// A stretch is message frames that were made for one subscription, and that others can copy whole.
type stretch struct {
	frames   []byte
	messages uint64
	room     int // what a buffer needs to take them
}

// addTo reports whether out had the room.
func (st *stretch) addTo(out *protocol.Buffer) bool {
	if st.room > out.Room() {
		return false
	}
	out.Bytes = append(out.Bytes, st.frames...)
	out.Messages += st.messages
	return true
}

// An end is where a buffer stood at some moment.
type end struct {
	bytes    int
	messages uint64
}

func endOf(out *protocol.Buffer) end {
	return end{len(out.Bytes), out.Messages}
}

// through returns what has been added to out since, still in out's memory.
func (e end) through(out *protocol.Buffer) stretch {
	return stretch{frames: out.Bytes[e.bytes:], messages: out.Messages - e.messages, room: min(out.Limit, len(out.Bytes)) - e.bytes}
}

// A run is the frames for some links of a feed. The subscribers of a busy feed are mostly
// owed the same links and use the same id, so the first one frames them for the others.
type run struct {
	stretch
	id          int64
	framing     protocol.Framing
	first, last *link
	seq         uint64 // the highest among them
}

// runs holds the latest run of each processor.
var runs = sync.Pool{New: func() any { return new(run) }}

// sendRun sends what s is owed, up to a message that may expire, if others are likely to be owed it too.
func (s *Subscription) sendRun(out *protocol.Buffer) {
	if l := s.next; l == nil || l.next == nil || l.item == nil || s.feed.users == 1 {
		return
	}
	r := runs.Get().(*run)
	defer runs.Put(r)
	same := r.first == s.next && r.id == s.id && r.framing == out.Framing
	if same && r.addTo(out) || r.frame(s, out) {
		s.told = max(s.told, r.seq)
		s.pass(r.last)
	}
}

// frame makes r anew as it adds the frames to out, and reports whether there were any.
func (r *run) frame(s *Subscription, out *protocol.Buffer) bool {
	from, memory := endOf(out), r.frames[:0]
	*r = run{id: s.id, framing: out.Framing}
	for l := s.next; l != nil && l.item.ExpiresAt == 0 && out.Room() > 0; l = l.next {
		out.Message(s.id, protocol.Update, &l.item.Encoded)
		r.first, r.last, r.seq = s.next, l, max(r.seq, l.item.Seq)
	}
	r.stretch = from.through(out)
	r.frames = append(memory, r.frames...)
	return r.first != nil
}
