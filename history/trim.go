package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Trim raises the floor to through. It reads what it removes, so callers go in small steps.
func (b *messageBatch) Trim(through uint64) {
	through = min(through, b.state.Head)
	if through > b.state.Floor && b.Rescue != nil {
		through = b.rescueThrough(through)
	}
	if through <= b.state.Floor {
		return
	}
	b.durable = true
	lower, upper := messageKey(b.state.Floor+1), messageKey(through+1)
	var gone []uint64
	all, anyKept := true, b.state.Kept > 0
	b.iterate(lower, upper, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			m, err := messageAt(it)
			if err != nil {
				return err
			}
			if anyKept && !b.peek(indexKey(m.Subject, m.Seq)) { // it has left history already
				all, b.released = false, append(b.released, m.Seq)
				continue
			}
			if !b.index.removeOldest(m.Subject) {
				return fmt.Errorf("message %d is missing from the index", m.Seq)
			}
			b.delete(indexKey(m.Subject, m.Seq))
			b.state.Bytes -= m.Size()
			if b.keep(&m) {
				all = false
			} else {
				gone = append(gone, m.Seq)
			}
		}
		return nil
	})

	b.state.Floor = through
	for _, name := range b.index.raiseFloor(through) {
		b.delete(appendSubjectKey(nil, tableMarks, name))
	}
	if all {
		b.deleteRange(lower, upper)
		return
	}
	for _, seq := range gone {
		b.delete(messageKey(seq))
	}
}

// TrimSubject removes the messages of one subject through a seq.
func (b *messageBatch) TrimSubject(name subject.Subject, through uint64) {
	if st, ok := b.index.subjects.Get(name); ok {
		b.trimSubject(st, through, 0)
	}
}

// trimSubject removes a subject's messages, oldest first, through a seq or until it has keep left.
func (b *messageBatch) trimSubject(st *subjectState, through, keep uint64) {
	from := max(st.mark.seq, b.state.Floor) + 1 // seeking lower would step over every earlier deletion
	if from > through {
		return
	}
	var newest posting
	var removed uint64
	b.iterate(indexKey(st.name, from), indexKey(st.name, through+1), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			p, err := postingAt(it)
			if err != nil || b.Rescue != nil && !b.Rescue(st.name, p.seq, p.size) {
				return err
			}
			newest = p
			b.delete(it.Key())
			if !b.keepAt(p.seq) {
				b.delete(messageKey(p.seq))
			}
			b.state.Bytes -= newest.size
			removed++
			if st.count-removed == keep {
				break
			}
		}
		return nil
	})
	if removed == 0 {
		return
	}
	b.durable = true
	b.state.Trims++
	b.set(appendSubjectKey(nil, tableMarks, st.name), record.AppendUints(b.scratch[:0], newest.seq, uint64(newest.time), b.state.Trims))
	b.index.moveMark(st, mark{seq: newest.seq, time: newest.time, trims: b.state.Trims}, removed)
}

// rescueThrough rescues the messages above the floor, and returns the seq that it got to.
func (b *messageBatch) rescueThrough(through uint64) uint64 {
	b.iterate(messageKey(b.state.Floor+1), messageKey(through+1), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			m, err := messageAt(it)
			if err != nil {
				return err
			}
			if !b.Rescue(m.Subject, m.Seq, m.Size()) {
				through = m.Seq - 1
				break
			}
		}
		return nil
	})
	return through
}
