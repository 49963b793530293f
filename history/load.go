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
	)
	s.floor = s.state.Floor
	s.keeps.Store(s.state.Kept > 0)
	return err
}

func (x *subjectIndex) loadIndex(it *pebble.Iterator) error {
	const suffix = 9 // the zero byte and the seq

	boundTable(it, tableIndex)
	for it.First(); it.Valid(); it.Next() {
		name := subject.Subject(it.Key()[1 : len(it.Key())-suffix])
		first, err := postingAt(it, name)
		if err != nil {
			return err
		}
		if !it.SeekLT(indexKey(name, maxSeq)) {
			break // only a failed read loses the key just seen
		}
		last, err := postingAt(it, name)
		if err != nil {
			return err
		}
		st := x.subject(name)
		st.first, st.last, st.ordinal, st.count = first.Seq, last.Seq, last.ordinal, last.ordinal-first.ordinal+1
		x.filled++
	}
	return it.Error()
}

// Snapshots visits every stored snapshot. One with Append is the whole of a text. A message is valid only during its visit.
// The writer must not run meanwhile.
func (s *Store) Snapshots(visit func(*message.Message)) error {
	var failed error
	err := s.table(tableSnapshots, func(_ []byte, r *record.Reader) {
		m := r.Message(r.Uint())
		if s.pieces[m.Subject] > 0 {
			failed = cmp.Or(failed, addPieces(s.db, &m))
		}
		if !r.Damaged {
			visit(&m)
		}
	})
	return cmp.Or(err, failed)
}
