package history

import (
	"encoding/binary"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A message that consumers still need is kept: a trim takes it out of history, and leaves its record
// where it is. So it is stored once, however many need it, and a trim never takes more room.
// They say so through [Batch.Holds] for what their memory knows, and with a pin for the rest.

func pinKey(seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), tablePins), seq)
}

func (b *messageBatch) pins(seq uint64) uint64 {
	if b.state.Pinned == 0 || !b.peek(pinKey(seq)) {
		return 0
	}
	r := record.Reader{Rest: b.scratch}
	return r.Uint()
}

// Pin keeps a stored message until as many calls of Unpin have followed.
func (b *messageBatch) Pin(seq uint64) {
	n := b.pins(seq)
	if n == 0 {
		b.state.Pinned++
	}
	b.durable = true
	b.set(pinKey(seq), record.AppendUints(b.scratch[:0], n+1))
}

// Unpin undoes one Pin.
func (b *messageBatch) Unpin(seq uint64) {
	b.durable = true
	switch n := b.pins(seq); n {
	case 0:
		b.fail(fmt.Errorf("message %d has no pin to remove", seq))
	case 1:
		b.state.Pinned--
		b.delete(pinKey(seq))
		b.Release(seq)
	default:
		b.set(pinKey(seq), record.AppendUints(b.scratch[:0], n-1))
	}
}

// Release has the commit remove a message if it is trimmed, and by then neither held nor pinned.
func (b *messageBatch) Release(seq uint64) {
	if b.state.Kept > 0 && (seq <= b.state.Floor || b.index.anyMark()) {
		b.released = append(b.released, seq)
	}
}

// RemoveReleased does now what Release has left to the commit.
func (b *messageBatch) RemoveReleased() {
	for _, seq := range b.released {
		m, stored := b.Stored(seq)
		if stored && b.index.Trimmed(&m) && !b.needed(&m) {
			b.durable = true
			b.state.Kept--
			b.state.KeptBytes -= m.Size()
			b.delete(messageKey(seq))
		}
	}
	b.released = b.released[:0]
}

func (b *messageBatch) needed(m *message.Message) bool {
	return b.Holds != nil && !b.Condemns(m.Subject, m.Seq) && b.Holds(m) || b.pins(m.Seq) > 0
}

// keep reports whether a message that is being trimmed stays in the store, and counts it if so.
func (b *messageBatch) keep(m *message.Message) bool {
	needed := b.needed(m)
	if needed {
		b.countKept(m)
	}
	return needed
}

func (b *messageBatch) countKept(m *message.Message) {
	b.state.Kept++
	b.state.KeptBytes += m.Size()
	b.index.keeps.Store(true)
}

// keepAt is keep for a message that has not been read.
func (b *messageBatch) keepAt(seq uint64) bool {
	if b.Holds == nil && b.state.Pinned == 0 {
		return false
	}
	m, stored := b.Stored(seq)
	return stored && b.keep(&m)
}

// Restore stores a trimmed message again, unless the store has it. The caller holds or pins it.
func (b *messageBatch) Restore(m *message.Message) {
	if !b.peek(messageKey(m.Seq)) {
		b.durable = true
		b.countKept(m)
		kept := *m
		kept.Trimmed = m.Trimmed || !b.index.Trimmed(m) // after a repair, no mark may say so
		b.set(messageKey(m.Seq), appendStored(b.scratch[:0], &kept))
	}
}

// Stored returns a message that is in history or kept. Its data is valid until the batch is next used.
// It leaves the batch's iterator alone.
func (b *messageBatch) Stored(seq uint64) (m message.Message, found bool) {
	key := messageKey(seq)
	if !b.peek(key) {
		return m, false
	}
	r := record.Reader{Rest: b.scratch}
	m = readStored(&r, seq)
	b.fail(check(&r, key))
	return m, !r.Damaged
}

// Messages visits the given messages, each of which must be in history or kept.
// A message is valid only during its visit, which must not read from the batch.
func (b *messageBatch) Messages(seqs []uint64, visit func(i int, m *message.Message)) {
	b.iterate([]byte{tableMessages}, []byte{tableMessages + 1}, func(it *pebble.Iterator) error {
		next := 0
		err := visitEach(it, seqs, func(i int, m *message.Message) bool {
			if i != next {
				return false
			}
			next++
			visit(i, m)
			return true
		})
		if err == nil && next < len(seqs) {
			return fmt.Errorf("message %d is missing, and a consumer needs it", seqs[next])
		}
		return err
	})
}

// Messages visits those of the given messages that are in history or kept, until visit returns false.
// A message is valid only during its visit.
func (s messageReader) Messages(seqs []uint64, visit func(i int, m *message.Message) bool) error {
	return s.read(func(it *pebble.Iterator) error {
		boundTable(it, tableMessages)
		return visitEach(it, seqs, visit)
	})
}

func visitEach(it *pebble.Iterator, seqs []uint64, visit func(i int, m *message.Message) bool) (err error) {
	var m message.Message
	var key []byte
	for i, seq := range seqs {
		var found bool
		if i > 0 && seq == m.Seq+1 && seqs[i-1] == m.Seq { // which is far cheaper than a seek
			found = it.Next()
		} else {
			key = appendMessageKey(key[:0], seq)
			found = it.SeekGE(key)
		}
		if !found || seqOf(it.Key()) != seq {
			if err := it.Error(); err != nil {
				return err
			}
			continue
		}
		if m, err = messageAt(it); err != nil || !visit(i, &m) {
			return err
		}
	}
	return nil
}
