package history

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// load rebuilds what the store keeps in memory, at a cost that grows with the number
// of subjects and not of messages.
func (s *Store) load() error {
	s.state.Level, s.pieces = member.First, pieceCounts{}
	err := errors.Join(
		get(s.db, stateKey, s.state.decode),
		get(s.db, lineageKey, s.state.Lineage.decode),
		get(s.db, placeKey, func(r *record.Reader) error {
			s.state.Place = bytes.Clone(r.Rest)
			return nil
		}),
		get(s.db, membersKey, func(r *record.Reader) error {
			s.state.Members = member.ReadTable(r)
			return nil
		}),
		get(s.db, divergedKey, func(r *record.Reader) error {
			s.state.Diverged = string(r.Rest)
			return nil
		}),
		get(s.db, pauseKey, s.state.Pause.decode),
		get(s.db, erasuresKey, s.state.Erasures.decode),
		s.read(s.loadIndex),
		s.read(s.loadMarks),
		s.read(s.loadFloors),
		s.read(s.loadPublishers),
		s.read(s.pieces.load),
		s.read(s.keys.load),
	)
	s.floor, s.recent.since = s.state.Floor, s.state.Trims
	s.keeps.Store(s.state.Kept > 0)
	return err
}

// loadIndex needs each subject's first and last posting.
func (x *subjectIndex) loadIndex(it *pebble.Iterator) error {
	const suffix = 9 // the zero byte and the seq

	boundTable(it, tableIndex)
	for it.First(); it.Valid(); {
		name := subject.Subject(it.Key()[1 : len(it.Key())-suffix])
		first, last, err := passPostings(it, name)
		if err != nil {
			return err
		}
		x.subjects.Set(name, &subjectState{name: name, first: first.Seq, last: last.Seq, ordinal: last.ordinal, count: last.ordinal - first.ordinal + 1})
		x.filled++
	}
	return it.Error()
}

// maxSteps is how many postings can be read in the time that it takes to seek past them and turn round.
const maxSteps = 32

// passPostings moves from the first posting of a subject to that of the next.
func passPostings(it *pebble.Iterator, name subject.Subject) (first, last Posting, err error) {
	size := len(it.Key())
	first, err = postingAt(it, name)
	last = first
	for steps := 0; err == nil && it.Next() && len(it.Key()) == size && string(it.Key()[1:1+len(name)]) == string(name); steps++ {
		if steps == maxSteps && !it.SeekLT(indexKey(name, maxSeq)) {
			return first, last, it.Error() // only a failed read loses the key just seen
		}
		last, err = postingAt(it, name)
	}
	return first, last, err
}

// Snapshots visits every stored snapshot. One with Append is the whole of a text. A message is valid only during its visit.
// The writer must not run meanwhile.
func (s *Store) Snapshots(visit func(*message.Message)) error {
	var failed error
	err := s.table(tableSnapshots, func(_ []byte, r *record.Reader) {
		m := r.Message(r.Uint())
		if st, ok := s.subjects.Get(m.Subject); ok {
			m.Subject = st.name // so that memory has it once
		}
		if s.pieces[m.Subject] > 0 {
			failed = cmp.Or(failed, addPieces(s.db, &m))
		}
		if !r.Damaged {
			visit(&m)
		}
	})
	return cmp.Or(err, failed)
}
