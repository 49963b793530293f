package history

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

// Unlike a trim, erasing leaves no mark, so no reader finds a gap, and it keeps nothing for consumers.

// Condemned is what the erasures that are under way will remove.
type Condemned interface {
	// Condemns reports whether a message is.
	Condemns(name subject.Subject, seq uint64) bool

	// CondemnsAll reports whether all messages of a pattern through a seq are.
	CondemnsAll(p subject.Pattern, seq uint64) bool
}

// Condemns reports whether an erasure that is under way will remove a message.
func (b *messageBatch) Condemns(name subject.Subject, seq uint64) bool {
	return b.Erasing != nil && name != "" && b.Erasing.Condemns(name, seq)
}

// SubjectsAfter compares up to effort subjects past the given one with a pattern, and returns those
// that match. They have a message or a mark. Unless it is done, pass last back in to go on.
func (b *messageBatch) SubjectsAfter(p subject.Pattern, after subject.Subject, effort int) (names []subject.Subject, last subject.Subject, done bool) {
	last, done = b.index.subjects.Walk(subject.Set{p}, after, effort, func(name subject.Subject, _ *subjectState) bool {
		names = append(names, name)
		return true
	})
	return names, last, done
}

// EraseSubject removes up to limit of a subject's messages through a seq, oldest first, and returns how many. If
// those are fewer than limit, it has also removed the mark of that time. No consumer may need the messages any more.
func (b *messageBatch) EraseSubject(name subject.Subject, through uint64, limit int) (removed int) {
	st, ok := b.index.subjects.Get(name)
	if !ok {
		return 0
	}
	b.durable = true
	var newest uint64
	if from := max(st.first, b.state.Floor+1); st.count > 0 && from <= through {
		b.iterate(indexKey(name, from), indexKey(name, through+1), func(it *pebble.Iterator) error {
			for it.First(); it.Valid() && removed < limit; it.Next() {
				p, err := postingAt(it, name)
				if err != nil {
					return err
				}
				b.unindex(p)
				b.delete(messageKey(p.Seq))
				newest, removed = p.Seq, removed+1
			}
			return nil
		})
	}
	if removed > 0 {
		b.index.remove(st, uint64(removed), newest)
	}
	switch {
	case st.mark.seq == 0:
	case st.mark.seq <= through && removed < limit:
		b.index.mu.Lock()
		b.index.unmark(st)
		b.index.mu.Unlock()
		b.delete(appendSubjectKey(nil, tableMarks, name))
	default:
		b.saveMark(st)
	}
	return removed
}

// EraseFloors removes up to limit floors of patterns that p covers, unless they are past a seq, and returns how many.
func (b *messageBatch) EraseFloors(p subject.Pattern, through uint64, limit int) (removed int) {
	var found []*patternFloor
	b.index.floors.near("", string(p), func(f *patternFloor) bool {
		if f.seq <= through && p.Covers(f.match) {
			found = append(found, f)
		}
		return len(found) < limit
	})
	b.index.mu.Lock()
	defer b.index.mu.Unlock()
	for _, f := range found {
		b.index.floors.byKey.Delete(f.key())
		b.index.floors.bySeq.Delete(f.seq)
		b.delete(f.storeKey())
	}
	return len(found)
}

// EraseRequests looks at up to limit requests past the given one, and removes those that are unwanted. It returns the last that it saw.
func (b *recordBatch) EraseRequests(after entry.Request, limit int, unwanted func(entry.Request) bool) (last entry.Request) {
	last = after
	b.iterate(append(requestKey(after.ReplyTo, after.Subject), 0), []byte{tableRequests + 1}, func(it *pebble.Iterator) (err error) {
		for it.First(); it.Valid() && limit > 0 && err == nil; it.Next() {
			limit--
			last, err = requestAt(it)
			if err == nil && unwanted(last) {
				err = b.batch.Delete(bytes.Clone(it.Key()), nil)
			}
		}
		return err
	})
	return last
}

// CountRequests returns how many there are.
func (s recordReader) CountRequests() (n uint64, err error) {
	err = s.read(func(it *pebble.Iterator) error {
		boundTable(it, tableRequests)
		for it.First(); it.Valid(); it.Next() {
			n++
		}
		return it.Error()
	})
	return n, err
}
