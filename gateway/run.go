package gateway

import (
	"sync"

	"github.com/tidegate/tidegate/internal/protocol"
)

// A run is the frames for a stretch of a feed. The subscribers of a busy feed are mostly owed
// the same stretch and use the same id, so the first one frames it and the others copy it whole.
type run struct {
	into        *protocol.Buffer // stands for its framing
	id          int64
	first, last *link

	frames   []byte
	room     int // what a buffer needs to take them
	messages uint64
	seq      uint64 // the highest among them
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
	if r.first == s.next && r.id == s.id && r.into == out && r.room <= out.Room() {
		out.Bytes = append(out.Bytes, r.frames...)
		out.Messages += r.messages
	} else if !r.frame(s, out) {
		return
	}
	s.told = max(s.told, r.seq)
	s.pass(r.last)
}

// frame makes r anew as it adds the frames to out, and reports whether there were any.
func (r *run) frame(s *Subscription, out *protocol.Buffer) bool {
	*r = run{into: out, id: s.id, frames: r.frames[:0]}
	start, room := len(out.Bytes), out.Room()
	for l := s.next; l != nil && l.item.ExpiresAt == 0 && out.Room() > 0; l = l.next {
		out.Message(s.id, protocol.Update, &l.item.Encoded)
		r.first, r.last, r.messages, r.seq = s.next, l, r.messages+1, max(r.seq, l.item.Seq)
	}
	r.frames = append(r.frames, out.Bytes[start:]...)
	r.room = min(room, len(r.frames))
	return r.first != nil
}
