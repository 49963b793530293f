package history

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A text that grows is stored as a snapshot, which has the flag Append, and the pieces that have come since. Once there
// is a piece for each bytesPerPiece of the text, they are folded into the snapshot. So a piece costs at most that many
// bytes of rewriting, however long the text is.
const bytesPerPiece = 256

// pieceCounts is how many pieces are stored for each snapshot that has any. Only the writer uses it.
type pieceCounts map[subject.Subject]uint64

func pieceKey(name subject.Subject, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(appendSubjectKey(nil, tablePieces, name), 0), number)
}

func (c pieceCounts) load(it *pebble.Iterator) error {
	const suffix = 9 // the zero byte and the number

	boundTable(it, tablePieces)
	for it.First(); it.Valid(); it.Next() {
		c[subject.Subject(it.Key()[1:len(it.Key())-suffix])] = seqOf(it.Key())
	}
	return it.Error()
}

// GrowSnapshot stores a text as the snapshot of its subject. Without its last piece, it is the one that is stored, or none.
func (b *Batch) GrowSnapshot(t *message.Text, last *message.Message) {
	m := t.Snapshot(last)
	m.Append = true
	number, offset := b.store.pieces[m.Subject]+1, len(t.Open)+len(`""`)-len(last.Data)
	if offset == len(`"`) || number*bytesPerPiece > uint64(len(t.Open)) {
		m.Data = t.Data()
		b.SetSnapshot(&m)
		return
	}
	b.lists.snapshots.due = true // a piece is of use only with the text that it continues
	m.Data, b.store.pieces[m.Subject] = last.Data, number
	b.set(pieceKey(m.Subject, number), record.AppendMessage(record.AppendUints(b.scratch[:0], uint64(offset), m.Seq), &m))
}

func (b *Batch) deletePieces(name subject.Subject) {
	for number := range b.store.pieces[name] {
		b.delete(pieceKey(name, number+1))
	}
	delete(b.store.pieces, name)
}

// StoredText returns the snapshot of a subject that this batch has not changed, or nil unless that is a string.
func (b *Batch) StoredText(name subject.Subject) (t *message.Text) {
	b.fail(b.store.unsaved.save(b.db))
	b.fail(get(b.db, appendSubjectKey(nil, tableSnapshots, name), func(r *record.Reader) error {
		m := r.Message(r.Uint())
		err := addPieces(b.db, &m)
		t = message.TextOf(&m)
		return err
	}))
	return t
}

// addPieces makes a stored snapshot whole. It passes over a piece that does not continue it, which only a repair can leave.
func addPieces(db *pebble.DB, m *message.Message) error {
	t := message.TextOf(m)
	if t == nil {
		return nil
	}
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: pieceKey(m.Subject, 0), UpperBound: pieceKey(m.Subject, maxSeq)})
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		r := recordAt(it)
		offset := r.Uint()
		piece := r.Message(r.Uint())
		err = check(&r, it.Key())
		if err == nil && offset == uint64(len(t.Open)) && piece.Time >= m.Time {
			t, *m = t.Grow(&piece), piece
		}
	}
	m.Data = t.Data()
	return errors.Join(err, it.Close())
}
