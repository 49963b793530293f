package history

import (
	"fmt"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Trim raises the floor to through. It reads what it removes, so callers go in small steps.
func (b *Batch) Trim(through uint64) {
	through = min(through, b.state.Head)
	if through > b.state.Floor && b.Rescue != nil {
		through = b.rescueThrough(through)
	}
	if through <= b.state.Floor {
		return
	}
	b.durable = true
	lower, upper := messageKey(b.state.Floor+1), messageKey(through+1)
	b.state.Floor = through

	b.store.mu.Lock()
	b.store.floor = through
	for {
		seq, st, ok := b.store.marked.Min()
		if !ok || seq > through {
			break
		}
		b.store.marked.Delete(seq)
		b.delete(appendSubjectKey(nil, tableMarks, st.name))
		st.mark = mark{}
		b.store.release(st, 0)
	}
	b.store.mu.Unlock()

	b.iterate(lower, upper, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			m, err := messageAt(it)
			if err != nil {
				return err
			}
			st, ok := b.store.subjects.Get(m.Subject)
			if !ok {
				return fmt.Errorf("message %d is missing from the index", m.Seq)
			}
			b.delete(indexKey(m.Subject, m.Seq))
			b.state.Bytes -= m.Size()
			b.store.mu.Lock()
			b.store.release(st, 1)
			b.store.mu.Unlock()
		}
		return nil
	})
	b.deleteRange(lower, upper)
}

// TrimSubject removes the messages of one subject through a seq.
func (b *Batch) TrimSubject(name subject.Subject, through uint64) {
	if st, ok := b.store.subjects.Get(name); ok {
		b.trimSubject(st, through, 0)
	}
}

// trimSubject removes a subject's messages, oldest first, through a seq or until it has keep left.
func (b *Batch) trimSubject(st *subjectState, through, keep uint64) {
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
			b.delete(messageKey(newest.seq))
			b.state.Bytes -= newest.size
			if removed++; st.count-removed == keep {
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

	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	b.store.marked.Delete(st.mark.seq)
	st.mark = mark{seq: newest.seq, time: newest.time, trims: b.state.Trims}
	b.store.marked.Set(st.mark.seq, st)
	b.store.release(st, removed)
}

// release takes n messages off a subject's count, and forgets the subject when
// nothing is left to say about it. The caller holds mu.
func (s *Store) release(st *subjectState, n uint64) {
	if st.count -= n; st.count > 0 {
		return
	}
	st.last, st.ordinal = 0, 0 // as a restart would find them
	if st.mark.seq == 0 {
		s.subjects.Delete(st.name)
	}
}

// Gap reports whether a message that a reader needs may be gone: one after the given
// seq, of a selected subject, and not among the first trims subject trims. The answer is
// exact unless after is below the floor. Ask after reading, since a trim may run meanwhile.
func (s *Store) Gap(set subject.Set, after, trims uint64) bool {
	lost := func(st *subjectState) bool { return st.mark.seq > after && st.mark.trims > trims }

	// Marks only move up, so none is missed while the writer is let in between rounds.
	found := false
	for from, more := after+1, true; more && !found; {
		more = false
		s.mu.RLock()
		if set.Exact() {
			found = slices.ContainsFunc(set, func(p subject.Pattern) bool {
				st, ok := s.subjects.Get(subject.Subject(p))
				return ok && lost(st)
			})
		} else {
			looked := 0
			s.marked.Ascend(from, func(seq uint64, st *subjectState) bool {
				looked += len(set)
				from, found, more = seq+1, lost(st) && set.Match(st.name), looked >= lockEffort
				return !found && !more
			})
		}
		found = found || after < s.floor
		s.mu.RUnlock()
	}
	return found
}

// lockEffort is how many comparisons a reader makes before it lets the writer in.
const lockEffort = 1024

// MarksBefore looks at the lowest marks, up to limit of them. It returns the highest whose
// message is older than the given time, or zero, and the time of the next one's message.
func (s *Store) MarksBefore(time int64, limit int) (through uint64, next int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	next = math.MaxInt64
	s.marked.Scan(func(seq uint64, st *subjectState) bool {
		if st.mark.time >= time || limit == 0 {
			next = st.mark.time
			return false
		}
		through = seq
		limit--
		return true
	})
	return through, next
}
