package history

import (
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A mark records the newest message that was trimmed from a single subject, or from those of a pattern.
type mark struct {
	seq   uint64
	time  int64  // of that message
	trims uint64 // State.Trims at the last trim
}

// join returns the mark that tells of both.
func (m mark) join(other mark) mark {
	if other.seq > m.seq {
		m.seq, m.time = other.seq, other.time
	}
	m.trims = max(m.trims, other.trims)
	return m
}

// passes reports whether m tells of a message after a seq that was not among the first trims trims.
func (m mark) passes(after, trims uint64) bool {
	return m.seq > after && m.trims > trims
}

func (m mark) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, m.seq, uint64(m.time), m.trims)
}

func readMark(r *record.Reader) mark {
	return mark{seq: r.Uint(), time: r.Int(), trims: r.Uint()}
}

// holes goes with the mark of a subject from which single messages were trimmed, perhaps not its oldest.
type holes struct {
	grant    subject.Shape // of the last of those messages
	deletion uint64        // the seq of one that had to stay: see [messageTrim.spareDeletion]
}

// saveMark stores a subject's mark. Where there are holes, the index no longer tells the count, so that goes with it.
func (b *messageBatch) saveMark(st *subjectState) {
	value := st.mark.appendTo(b.scratch[:0])
	if st.holes != nil {
		value = record.AppendUints(value, st.count, st.ordinal, uint64(st.holes.grant), st.holes.deletion)
	}
	b.set(appendSubjectKey(nil, tableMarks, st.name), value)
}

// loadMarks follows loadIndex.
func (x *subjectIndex) loadMarks(it *pebble.Iterator) error {
	boundTable(it, tableMarks)
	for it.First(); it.Valid(); it.Next() {
		r := recordAt(it)
		st := x.subject(subject.Subject(it.Key()[1:]))
		st.mark = readMark(&r)
		x.marked.Set(st.mark.seq, st)
		if r.More() {
			count, ordinal := r.Uint(), r.Uint()
			st.ordinal = max(st.ordinal, ordinal)
			st.count = count + st.ordinal - ordinal
			st.holes = &holes{grant: subject.Shape(r.Uint()), deletion: r.Uint()}
		}
		if err := check(&r, it.Key()); err != nil {
			return err
		}
	}
	return it.Error()
}

// MarksBefore looks at the lowest marks of subjects and of patterns, up to limit of each. It returns the highest
// whose message is older than the given time, or zero, and the time of the next one's message.
func (x *subjectIndex) MarksBefore(time int64, limit int) (through uint64, next int64) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	next = math.MaxInt64
	left := limit
	look := func(m mark) bool {
		if m.time >= time || left == 0 {
			next = min(next, m.time)
			return false
		}
		through = max(through, m.seq)
		left--
		return true
	}
	x.marked.Scan(func(_ uint64, st *subjectState) bool { return look(st.mark) })
	left = limit
	x.floors.bySeq.Scan(func(_ uint64, f *patternFloor) bool { return look(f.mark) })
	return through, next
}

// An EmptySubject has no message left, and is in memory only for its mark.
type EmptySubject struct {
	Name  subject.Subject
	Time  int64         // of its last message
	Grant subject.Shape // under which the last message that was trimmed singly had been published
}

// EmptySubjects returns how many there are.
func (x *subjectIndex) EmptySubjects() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.subjects.Len() - x.filled
}

// EmptyAfter returns those among the next few marks past a seq, and the seq to go on from, or zero at the end.
func (x *subjectIndex) EmptyAfter(after uint64) (empty []EmptySubject, next uint64) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	looked := 0
	x.marked.Ascend(after+1, func(seq uint64, st *subjectState) bool {
		if st.count == 0 {
			e := EmptySubject{Name: st.name, Time: st.mark.time}
			if st.holes != nil {
				e.Grant = st.holes.grant
			}
			empty = append(empty, e)
		}
		looked++
		if looked == lockEffort {
			next = seq
		}
		return next == 0
	})
	return empty, next
}
