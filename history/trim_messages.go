package history

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A victim is a message of history that is about to be trimmed.
type victim struct {
	Posting
	grant            subject.Shape
	deletion, needed bool
}

func (b *messageBatch) victim(m *message.Message) victim {
	return victim{Posting: postingOf(m), grant: m.Grant, deletion: m.Deleted, needed: b.needed(m)}
}

// TrimMessages removes single messages, given in order, until history has no more than maxBytes. They need not be
// the oldest of their subjects. It returns how many of the seqs it has dealt with.
func (b *messageBatch) TrimMessages(seqs []uint64, maxBytes int64) (done int) {
	victims := make([]victim, len(seqs))
	b.iterate([]byte{tableMessages}, []byte{tableMessages + 1}, func(it *pebble.Iterator) error {
		return visitEach(it, seqs, func(i int, m *message.Message) bool {
			if (i == 0 || seqs[i-1] < m.Seq) && !b.index.Trimmed(m) {
				victims[i] = b.victim(m)
			}
			return true
		})
	})

	t := messageTrim{messageBatch: b, lost: map[*subjectState]int{}}
	for ; done < len(seqs) && b.state.Bytes > maxBytes && b.err == nil; done++ {
		if victims[done].Seq != 0 {
			t.take(victims[done])
		}
	}
	t.finish()
	return done
}

// A messageTrim is one call of TrimMessages.
type messageTrim struct {
	*messageBatch
	lost map[*subjectState]int // how many messages each has lost
	gone []uint64              // the records to delete
}

func (t *messageTrim) take(v victim) {
	st, ok := t.index.subjects.Get(v.Subject)
	if !ok {
		t.fail(missingFromIndex(v.Seq))
		return
	}
	if len(t.lost) == 0 {
		t.durable = true
		t.state.Trims++
	}
	t.lost[st]++
	t.index.markHole(st, mark{seq: v.Seq, time: v.Time, trims: t.state.Trims}, v.grant)
	if v.deletion {
		if v, ok = t.spareDeletion(st, v); !ok {
			return
		}
	}

	t.index.remove(st, 1, 0)
	t.unindex(v.Posting)
	if !v.needed {
		t.gone = append(t.gone, v.Seq)
	} else if m, stored := t.Stored(v.Seq); stored { // no mark can say that it is gone and its neighbours are not
		t.countKept(&m)
		m.Trimmed = true
		t.set(messageKey(m.Seq), appendStored(nil, &m))
	}
}

// spareDeletion keeps a subject's latest deletion for as long as history has older messages of that subject, or a
// replay would end on a value that is gone. It returns what can be removed in place of v, if anything.
func (t *messageTrim) spareDeletion(st *subjectState, v victim) (_ victim, ok bool) {
	spared := st.holes.deletion
	if t.findEnds(st, false); st.first == v.Seq || v.Seq < spared {
		return v, true
	}
	st.holes.deletion = v.Seq
	if spared == v.Seq || !t.peek(indexKey(st.name, spared)) {
		return v, false
	}
	m, stored := t.Stored(spared)
	return t.victim(&m), stored
}

// findEnds looks up the oldest message of a subject that has one and, if asked, the newest.
func (t *messageTrim) findEnds(st *subjectState, newest bool) {
	t.iterate(indexKey(st.name, st.first), indexKey(st.name, st.last+1), func(it *pebble.Iterator) error {
		if !it.First() {
			return missingFromIndex(st.last)
		}
		first, last := seqOf(it.Key()), st.last
		if newest && it.Last() {
			last = seqOf(it.Key())
		}
		t.index.setEnds(st, first, last)
		return nil
	})
}

func (t *messageTrim) finish() {
	const (
		manyLost = 16  // so many deleted postings are worth a seek, to spare later readers from stepping over them
		longRun  = 256 // so many records in a row are cheaper to delete as a range
	)
	for st, lost := range t.lost {
		if lostLast := st.mark.seq >= st.last; st.count > 0 && (lostLast || lost >= manyLost) {
			t.findEnds(st, lostLast)
		}
		t.saveMark(st)
	}
	for rest := t.gone; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run] == rest[0]+uint64(run) {
			run++
		}
		if run >= longRun {
			t.deleteRange(messageKey(rest[0]), messageKey(rest[run-1]+1))
		} else {
			for _, seq := range rest[:run] {
				t.delete(messageKey(seq))
			}
		}
		rest = rest[run:]
	}
}
