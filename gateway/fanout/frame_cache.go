package fanout

import (
	"sync"

	"github.com/tidegate/tidegate/internal/push"
)

// A frameSpan is message frames that were made for one subscription, and that others can copy whole.
type frameSpan struct {
	frames   []byte
	messages uint64
	room     int // what a buffer needs to take them
}

// addTo reports whether out had the room.
func (span *frameSpan) addTo(out *push.Buffer) bool {
	if span.room > out.Room() {
		return false
	}
	out.Bytes = append(out.Bytes, span.frames...)
	out.Messages += span.messages
	return true
}

// An end is where a buffer stood at some moment.
type end struct {
	bytes    int
	messages uint64
}

func endOf(out *push.Buffer) end {
	return end{len(out.Bytes), out.Messages}
}

// through returns what has been added to out since, still in out's memory.
func (e end) through(out *push.Buffer) frameSpan {
	return frameSpan{frames: out.Bytes[e.bytes:], messages: out.Messages - e.messages, room: min(out.Limit, len(out.Bytes)) - e.bytes}
}

// A frameCache is the frames for some links of a feed. The subscribers of a busy feed are mostly
// owed the same links and use the same id, so the first one frames them for the others.
type frameCache struct {
	frameSpan
	id          int64
	encoder     push.Encoder
	erasures    uint64 // the hub's
	first, last *link
	seq         uint64 // the highest among them
}

// frameCaches holds the latest one of each processor.
var frameCaches = sync.Pool{New: func() any { return new(frameCache) }}

// sendShared sends what p is owed, up to a piece of text or a message that may expire, if others are likely to be owed it too.
// A single message is worth sharing only among lossy subscriptions, whose frames are no plain copy of its JSON.
func sendShared(p *place, f *framer, stop, erasures uint64, out *push.Buffer) {
	if l := p.next; l == nil || l.next == nil && !f.lossy || l.item == nil || p.feed.users == 1 || f.patched || reaches(l.item.Seq, stop) {
		return
	}
	r := frameCaches.Get().(*frameCache)
	defer frameCaches.Put(r)
	same := r.first == p.next && r.id == f.id && r.encoder == out.Encoder && r.erasures == erasures && !reaches(r.seq, stop)
	if same && r.addTo(out) || r.frame(p.next, f, stop, out) {
		r.erasures, f.told = erasures, max(f.told, r.seq)
		p.pass(r.last)
	}
}

// frame makes r anew as it adds the frames to out, and reports whether there were any.
func (r *frameCache) frame(first *link, f *framer, stop uint64, out *push.Buffer) bool {
	from, memory, steps := endOf(out), r.frames[:0], 0
	*r = frameCache{id: f.id, encoder: out.Encoder}
	for l := first; l.shareable() && !reaches(l.item.Seq, stop) && out.Room() > 0 && steps < followEffort; l = l.next {
		steps++
		f.emit(out, push.Update, &l.item.Encoded)
		r.first, r.last, r.seq = first, l, max(r.seq, l.item.Seq)
	}
	r.frameSpan = from.through(out)
	r.frames = append(memory, r.frames...)
	return r.first != nil
}

// shareable reports whether there is a link, and its frame would be the same for any reader at any time.
func (l *link) shareable() bool {
	return l != nil && l.item != nil && l.item.ExpiresAt == 0 && l.item.piece == nil && !l.item.Erased()
}
