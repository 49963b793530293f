package history

import (
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A subjectIndex is what memory holds of history: the floors, each subject's count and mark, and each publisher's bytes.
// It changes as a batch is built, so it is ahead of Pebble: a reader that finds a
// message missing also finds the floor or the mark that says so.
type subjectIndex struct {
	mu         sync.RWMutex // the writer reads without it
	floor      uint64
	subjects   subject.Table[*subjectState]
	marked     btree.Map[uint64, *subjectState] // by mark
	filled     int                              // subjects that have a message
	recent     recentTrims
	floors     patternFloors
	publishers map[uint64]*Usage
	keeps      atomic.Bool // some trimmed message has been kept since the store was opened
}

// subjectState is kept for as long as a subject has a message or a mark above the floor.
type subjectState struct {
	name    subject.Subject
	first   uint64 // it has no message below this seq; a restart may find a higher one
	last    uint64 // seq of its newest message
	ordinal uint64 // of that message, among the subject's own
	count   uint64 // messages kept
	mark    mark
	holes   *holes // nil if only its oldest were ever trimmed
}

// lockEffort is how many comparisons a reader makes before it lets the writer in.
const lockEffort = 1024

// Subjects returns how many the store keeps something in memory for. The floor of a pattern counts as one.
func (x *subjectIndex) Subjects() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.subjects.Len() + x.floors.byKey.Len()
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
	if m.Seq <= x.floor || m.Trimmed {
		return true
	}
	if !x.anyMark() {
		return false
	}
	st, ok := x.subjects.Get(m.Subject)
	return !ok || st.count == 0 || m.Seq < st.first
}

// anyMark reports whether something has been trimmed above the floor. The caller holds mu or is the writer.
func (x *subjectIndex) anyMark() bool {
	return x.marked.Len() > 0 || x.floors.bySeq.Len() > 0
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
	if st.count == 0 {
		st.first = seq
		x.filled++
	}
	st.last = seq
	st.ordinal++
	st.count++
	return st
}

// raiseFloor returns the subjects and the patterns whose marks the new floor has passed.
func (x *subjectIndex) raiseFloor(floor uint64) (unmarked []subject.Subject, passed []*patternFloor) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.floor = floor
	for {
		seq, st, ok := x.marked.Min()
		if !ok || seq > floor {
			return unmarked, x.floors.removeThrough(floor)
		}
		x.unmark(st)
		unmarked = append(unmarked, st.name)
	}
}

// unmark drops a subject's mark, and the subject too if it has no message. The caller holds mu.
func (x *subjectIndex) unmark(st *subjectState) {
	x.marked.Delete(st.mark.seq)
	st.mark, st.holes = mark{}, nil
	if st.count == 0 {
		x.subjects.Delete(st.name)
	}
}

// moveMark notes a trim of one subject.
func (x *subjectIndex) moveMark(st *subjectState, to mark) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if to.seq > st.mark.seq {
		x.marked.Delete(st.mark.seq)
		x.marked.Set(to.seq, st)
	}
	st.mark = st.mark.join(to)
	x.recent.add(st.mark)
}

// markHole is moveMark for a single message, which was published under a grant of the given shape.
func (x *subjectIndex) markHole(st *subjectState, to mark, grant subject.Shape) {
	x.moveMark(st, to)
	x.mu.Lock()
	defer x.mu.Unlock()
	if st.holes == nil {
		st.holes = new(holes)
	}
	st.holes.grant = grant
}

// remove takes n messages off a subject's count, after which it has none through the given seq.
// It forgets the subject when nothing is left to say about it.
func (x *subjectIndex) remove(st *subjectState, n, through uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	st.count -= n
	st.first = max(st.first, through+1)
	if st.count > 0 {
		return
	}
	x.filled--
	st.last, st.ordinal = 0, 0 // as a restart would find them
	if st.mark.seq == 0 {
		x.subjects.Delete(st.name)
	}
}

func (x *subjectIndex) setEnds(st *subjectState, first, last uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	st.first, st.last = first, last
}
