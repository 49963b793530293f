package history

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// grow appends so many pieces to the text of /t, each in a batch of its own.
func grow(s *Store, text *message.Text, pieces int, word string) *message.Text {
	for range pieces {
		m := &message.Message{Subject: "/t", Data: []byte(`"` + word + `"`), Retained: true, Append: true, Time: s.state.Time + 1}
		text = text.Grow(m)
		write(s, func(b *Batch) {
			b.Stamp(m.Time)
			b.GrowSnapshot(text, m)
		})
	}
	return text
}

func storedText(s *Store) (text string) {
	testkit.Must(0, s.Snapshots(func(m *message.Message) { text = string(m.Data) }))
	return text
}

func storedPieces(s *Store) (count int) {
	testkit.Must(0, s.read(func(it *pebble.Iterator) error {
		boundTable(it, tablePieces)
		for it.First(); it.Valid(); it.Next() {
			count++
		}
		return nil
	}))
	return count
}

func TestPiecesAreWrittenInProportionAndKeptFew(t *testing.T) {
	for _, word := range []string{"", "word ", strings.Repeat("long ", 100)} {
		s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
		const pieces = 2000
		text := grow(s, grow(s, nil, 1, strings.Repeat("x", 5000)), pieces, word)
		testkit.Must(0, s.Sync())

		const overhead = 100
		if written := s.db.Metrics().WAL.BytesIn; written > uint64(pieces*(len(word)+bytesPerPiece+overhead)) {
			t.Errorf("pieces of %d bytes took %d each", len(word), written/pieces)
		}
		if kept := storedPieces(s); kept > len(text.Open)/bytesPerPiece || storedText(s) != string(text.Data()) {
			t.Errorf("%d pieces are kept of %d bytes, and the text is %.100s", kept, len(text.Open), storedText(s))
		}
		testkit.Must(0, s.Close())
	}
}

func TestPiecesOutlastARestartAndGoWithTheirSnapshot(t *testing.T) {
	disk := vfs.NewMem()
	s := testkit.Must(Open(disk, "store", quiet))
	text := grow(s, nil, 5, strings.Repeat("x", 1000))
	testkit.Must(0, s.Close())

	s = testkit.Must(Open(disk, "store", quiet))
	defer s.Close()
	text = grow(s, text, 1, "end")
	if got := storedText(s); got != string(text.Data()) || storedPieces(s) != 5 {
		t.Fatalf("%d pieces give %s", storedPieces(s), got)
	}
	write(s, func(b *Batch) { b.SetSnapshot(&message.Message{Subject: "/t", Retained: true, Deleted: true}) })
	if storedPieces(s) != 0 || storedText(s) != "" || len(s.pieces) != 0 {
		t.Errorf("%d pieces are left", storedPieces(s))
	}
}

func TestRepairKeepsATextUpToItsFirstLostPiece(t *testing.T) {
	damaged, s := testkit.Must(Open(vfs.NewMem(), "store", quiet)), testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer damaged.Close()
	defer s.Close()
	long := strings.Repeat("x", 2000)
	grow(damaged, grow(damaged, nil, 1, long), 3, "a")
	write(damaged, func(b *Batch) {
		b.delete(pieceKey("/t", 2))
		b.Append(&message.Message{Subject: "/t", Data: []byte(`"a"`), Retained: true, Append: true, Time: 9}, 0, 0)
	})

	built := rebuild{db: s.db, ordinals: map[subject.Subject]uint64{}, retained: map[subject.Subject]message.Message{}}
	testkit.Must(0, damaged.read(func(it *pebble.Iterator) (err error) {
		for it.First(); it.Valid(); it.Next() {
			err = errors.Join(err, built.add(it.Key(), it.Value()))
		}
		return errors.Join(err, built.finish(), s.load())
	}))
	if got := storedText(s); got != `"`+long+`a"` {
		t.Errorf("got %s", got)
	}
}
