package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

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
	holed := map[*subjectState]bool{}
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
			st, ok := b.index.subjects.Get(m.Subject)
			if !ok || st.count == 0 {
				return missingFromIndex(m.Seq)
			}
			if st.holes != nil && st.mark.seq > through {
				holed[st] = true
			}
			b.index.remove(st, 1, m.Seq)
			b.unindex(postingOf(&m))
			if b.keep(&m) {
				all = false
			} else {
				gone = append(gone, m.Seq)
			}
		}
		return nil
	})

	b.state.Floor = through
	unmarked, passed := b.index.raiseFloor(through)
	for _, name := range unmarked {
		b.delete(appendSubjectKey(nil, tableMarks, name))
	}
	for _, f := range passed {
		b.delete(f.storeKey())
	}
	for st := range holed {
		b.saveMark(st)
	}
	if all {
		b.deleteRange(lower, upper)
		return
	}
	for _, seq := range gone {
		b.delete(messageKey(seq))
	}
}

func missingFromIndex(seq uint64) error {
	return fmt.Errorf("message %d is missing from the index", seq)
}

// unindex takes a message out of the stored index and the totals.
func (b *messageBatch) unindex(p Posting) {
	b.key = appendIndexKey(b.key[:0], p.Subject, p.Seq)
	b.delete(b.key)
	b.charge(p.Publisher, -p.Size)
	b.Removed = append(b.Removed, p)
}

// TrimSubject removes the messages of one subject through a seq.
func (b *messageBatch) TrimSubject(name subject.Subject, through uint64) {
	if st, ok := b.index.subjects.Get(name); ok {
		b.trimSubject(st, through, 0)
	}
}

// trimSubject removes a subject's messages, oldest first, through a seq or until it has keep left.
func (b *messageBatch) trimSubject(st *subjectState, through, keep uint64) {
	from := max(st.first, b.state.Floor+1) // seeking lower would step over every earlier deletion
	if from > through || st.count == 0 {
		return
	}
	var newest Posting
	var removed uint64
	b.iterate(indexKey(st.name, from), indexKey(st.name, through+1), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			p, err := postingAt(it, st.name)
			if err != nil || b.Rescue != nil && !b.Rescue(st.name, p.Seq, p.Size) {
				return err
			}
			newest = p
			b.unindex(p)
			if !b.keepAt(p.Seq) {
				b.delete(messageKey(p.Seq))
			}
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
	b.index.moveMark(st, mark{seq: newest.Seq, time: newest.Time, trims: b.state.Trims})
	b.index.remove(st, removed, newest.Seq)
	b.saveMark(st)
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
