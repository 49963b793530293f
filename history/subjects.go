package history

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A subjectIndex is what memory holds of history: the floor, and each subject's count and mark.
// It changes as a batch is built, so it is ahead of Pebble: a reader that finds a
// message missing also finds the floor or the mark that says so.
type subjectIndex struct {
	mu       sync.RWMutex // the writer reads without it
	floor    uint64
	subjects subject.Table[*subjectState]
	marked   btree.Map[uint64, *subjectState] // by mark
	keeps    atomic.Bool                      // some trimmed message has been kept since the store was opened
}

// subjectState is kept for as long as a subject has a message or a mark above the floor.
type subjectState struct {
	name    subject.Subject
	last    uint64 // seq of its newest message
	ordinal uint64 // of that message, among the subject's own
	count   uint64 // messages kept
	mark    mark
}

// A mark records the newest message that was trimmed from a single subject.
type mark struct {
	seq   uint64
	time  int64  // of that message
	trims uint64 // State.Trims once it was gone
}

// lockEffort is how many comparisons a reader makes before it lets the writer in.
const lockEffort = 1024

// Subjects returns how many the store keeps something in memory for.
func (x *subjectIndex) Subjects() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.subjects.Len()
}

// Has reports whether a subject is among them.
func (x *subjectIndex) Has(name subject.Subject) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, ok := x.subjects.Get(name)
	return ok
}

// HasOther reports whether history has a message of a subject other than the one with the given seq.
func (x *subjectIndex) HasOther(name subject.Subject, seq uint64) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	st, ok := x.subjects.Get(name)
	return ok && (st.count > 1 || st.count == 1 && st.last != seq)
}

// Trimmed reports whether a message that was found in the store is no longer part of history.
func (x *subjectIndex) Trimmed(m *message.Message) bool {
	if !x.keeps.Load() {
		return false
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	if m.Seq <= x.floor || x.marked.Len() == 0 {
		return m.Seq <= x.floor
	}
	st, ok := x.subjects.Get(m.Subject)
	return ok && m.Seq <= st.mark.seq
}

// selects reports whether a message that a scan has found belongs to r.
func (x *subjectIndex) selects(r *Range, m *message.Message) bool {
	return r.Patterns.Match(m.Subject) && !x.Trimmed(m)
}

// subject returns the state of a subject, new if need be. The caller holds mu or is alone.
func (x *subjectIndex) subject(name subject.Subject) *subjectState {
	st, ok := x.subjects.Get(name)
	if !ok {
		st = &subjectState{name: name}
		x.subjects.Set(name, st)
	}
	return st
}

// add counts a subject's newest message.
func (x *subjectIndex) add(name subject.Subject, seq uint64) *subjectState {
	x.mu.Lock()
	defer x.mu.Unlock()
	st := x.subject(name)
	st.last = seq
	st.ordinal++
	st.count++
	return st
}

// raiseFloor returns the subjects whose marks the new floor has passed.
func (x *subjectIndex) raiseFloor(floor uint64) (unmarked []subject.Subject) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.floor = floor
	for {
		seq, st, ok := x.marked.Min()
		if !ok || seq > floor {
			return unmarked
		}
		x.marked.Delete(seq)
		st.mark = mark{}
		x.release(st, 0)
		unmarked = append(unmarked, st.name)
	}
}

// removeOldest notes that a subject has lost a message to the floor, and reports whether it had one.
func (x *subjectIndex) removeOldest(name subject.Subject) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	st, ok := x.subjects.Get(name)
	if ok {
		x.release(st, 1)
	}
	return ok
}

// moveMark notes that n messages have been trimmed from one subject.
func (x *subjectIndex) moveMark(st *subjectState, to mark, n uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.marked.Delete(st.mark.seq)
	st.mark = to
	x.marked.Set(to.seq, st)
	x.release(st, n)
}

// release takes n messages off a subject's count, and forgets the subject when
// nothing is left to say about it. The caller holds mu.
func (x *subjectIndex) release(st *subjectState, n uint64) {
	st.count -= n
	if st.count > 0 {
		return
	}
	st.last, st.ordinal = 0, 0 // as a restart would find them
	if st.mark.seq == 0 {
		x.subjects.Delete(st.name)
	}
}

// Gap reports whether a message that a reader needs may be gone: one after the given
// seq, of a selected subject, and not among the first trims subject trims. The answer is
// exact unless after is below the floor. Ask after reading, since a trim may run meanwhile.
func (x *subjectIndex) Gap(set subject.Set, after, trims uint64) bool {
	lost := func(st *subjectState) bool { return st.mark.seq > after && st.mark.trims > trims }

	// Marks only move up, so none is missed while the writer is let in between rounds.
	found := false
	for from, more := after+1, true; more && !found; {
		more = false
		x.mu.RLock()
		if set.Exact() {
			found = slices.ContainsFunc(set, func(p subject.Pattern) bool {
				st, ok := x.subjects.Get(subject.Subject(p))
				return ok && lost(st)
			})
		} else {
			looked := 0
			x.marked.Ascend(from, func(seq uint64, st *subjectState) bool {
				looked += len(set)
				from, found, more = seq+1, lost(st) && set.Match(st.name), looked >= lockEffort
				return !found && !more
			})
		}
		found = found || after < x.floor
		x.mu.RUnlock()
	}
	return found
}

// MarksBefore looks at the lowest marks, up to limit of them. It returns the highest whose
// message is older than the given time, or zero, and the time of the next one's message.
func (x *subjectIndex) MarksBefore(time int64, limit int) (through uint64, next int64) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	next = math.MaxInt64
	x.marked.Scan(func(seq uint64, st *subjectState) bool {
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
