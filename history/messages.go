package history

import (
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A messageBatch is the part of a [Batch] that adds messages to history and trims them.
// It keeps the subject index in step.
type messageBatch struct {
	// Holds, if set, reports whether a message must stay in the store although it is trimmed.
	// It must leave the batch's iterator alone. Whoever stops holding one calls Release.
	Holds func(*message.Message) bool

	// Rescue is for the consumers of the first feature level. If set, it is asked before a message is trimmed, and
	// may copy it. If it reports false, the trim stops short of that message. It must leave the batch's iterator alone.
	Rescue func(name subject.Subject, seq uint64, size int64) (done bool)

	// Erasing is nil unless an erasure is under way. Nothing holds a message that it condemns, though a pin still does.
	Erasing Condemned

	// Removed is what has left history in this batch.
	Removed []Posting

	released []uint64
	charged  []uint64 // publishers

	*changes
	index *subjectIndex
}

// Stamp returns the [State.TimeFor] messages that were accepted at the given time, and makes it the store's.
func (b *messageBatch) Stamp(accepted int64) int64 {
	b.state.Time = b.state.TimeFor(accepted)
	return b.state.Time
}

// Append gives m the next seq and adds it to history. If keep is not zero, the
// subject's older messages are trimmed until it has no more than that, but at most one
// and as many more as spare allows. It returns what is left of spare.
func (b *messageBatch) Append(m *message.Message, keep, spare uint64) uint64 {
	b.durable = true
	b.state.Head++
	b.charge(m.Publisher, m.Size())
	m.Seq = b.state.Head

	st := b.index.add(m.Subject, m.Seq)

	b.key = appendMessageKey(b.key[:0], m.Seq)
	b.set(b.key, appendStored(b.scratch[:0], m))
	p := postingOf(m)
	p.ordinal = st.ordinal
	b.postings = append(b.postings, p)
	if keep > 0 && st.count > keep {
		extra := min(st.count-keep-1, spare)
		b.trimSubject(st, m.Seq, st.count-1-extra)
		spare -= extra
	}
	return spare
}

// Read goes on with ReadPage until visit returns false.
func (b *messageBatch) Read(r Range, visit func(*message.Message) bool) {
	for wanted := true; wanted && r.After < r.Through && b.err == nil; {
		r.After = b.ReadPage(r, func(m *message.Message) bool {
			wanted = visit(m)
			return wanted
		})
	}
}

// ReadPage is [Store.Read] for the store as this batch has left it. Visit must leave the batch's iterator alone.
func (b *messageBatch) ReadPage(r Range, visit func(*message.Message) bool) (reached uint64) {
	lend := func(f func(*pebble.Iterator) error) error {
		b.iterate(nil, nil, f)
		return b.err
	}
	reached, _ = pager{index: b.index, lend: lend}.read(r, visit) // the batch keeps the error
	return reached
}

// Count returns how many messages of the selected subjects there are.
func (b *messageBatch) Count(patterns subject.Set) (n uint64) {
	b.index.subjects.Walk(patterns, "", math.MaxInt, func(_ subject.Subject, st *subjectState) bool {
		n += st.count
		return true
	})
	return n
}
