package history

import (
	"bytes"
	"cmp"
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// load rebuilds what the store keeps in memory, at a cost that grows with the number
// of subjects and not of messages.
func (s *Store) load() error {
	s.yield.whileLoading()
	defer s.yield.end()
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

// maxSteps is about how many postings can be read in the time that it takes to seek past them and turn round.
const maxSteps = 32

// loadIndex needs each subject's first and last posting. It steps through a few, and seeks past many.
func (x *subjectIndex) loadIndex(it *pebble.Iterator) error {
	const suffix = 9 // the zero byte and the seq

	boundTable(it, tableIndex)
	steps := maxSteps
	for it.First(); it.Valid(); {
		st := &subjectState{name: subject.Subject(it.Key()[1 : len(it.Key())-suffix]), first: seqOf(it.Key())}
		if err := st.loadPostings(it, steps); err != nil {
			return err
		}
		x.subjects.Set(st.name, st)
		x.filled++

		steps = maxSteps
		if st.count > maxSteps { // its neighbour is likely to have as many
			steps = 1
		}
	}
	return it.Error()
}

// loadPostings moves from the subject's first posting to that of the next subject. It seeks after the given steps.
func (st *subjectState) loadPostings(it *pebble.Iterator, steps int) error {
	size := len(it.Key())
	var firstOrdinal uint64
	for step := 0; it.Valid() && len(it.Key()) == size && string(it.Key()[1:1+len(st.name)]) == string(st.name); step++ {
		if step == steps && !it.SeekLT(indexKey(st.name, maxSeq)) {
			break // only a failed read loses the key just seen
		}
		r := recordAt(it)
		st.last, st.ordinal = seqOf(it.Key()), r.Uint()
		if err := check(&r, it.Key()); err != nil {
			return err
		}
		if step == 0 {
			firstOrdinal = st.ordinal
		}
		it.Next()
	}
	st.count = st.ordinal - firstOrdinal + 1
	return it.Error()
}

// Snapshots visits every stored snapshot. One with Append is the whole of a text. A message is valid only during its visit.
// The writer must not run meanwhile.
func (s *Store) Snapshots(visit func(*message.Message)) error {
	s.yield.whileLoading()
	defer s.yield.end()
	next, stop := iter.Pull(s.subjects.Names())
	defer stop()
	known, more := next()

	var failed error
	var m message.Message
	err := s.table(tableSnapshots, func(_ []byte, r *record.Reader) {
		m = r.Message(r.Uint())
		for more && known < m.Subject {
			known, more = next()
		}
		if known == m.Subject {
			m.Subject = known // so that memory has the name once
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
