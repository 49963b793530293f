package history

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
)

// ReadCopies visits a consumer's copies past a seq, oldest first, until visit returns false.
func (b *Batch) ReadCopies(consumer, after uint64, visit func(*message.Message) bool) {
	b.iterate(shelfKey(consumer, Copies, after+1), shelfKey(consumer, Copies+1, 0), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			m, err := messageAt(it)
			if err != nil || !visit(&m) {
				return err
			}
		}
		return nil
	})
}

// Copy gives a consumer a copy of a message in history. It leaves the batch's iterator alone.
func (b *Batch) Copy(consumer, seq uint64) {
	const recordBytes = 64
	if !b.peek(messageKey(seq)) {
		b.fail(fmt.Errorf("message %d is missing, and consumer %d needs it", seq, consumer))
	}
	b.durable = true
	b.copied += int64(len(b.scratch)) + recordBytes
	b.set(shelfKey(consumer, Copies, seq), b.scratch)
}

// HasCopy reports whether a consumer has a copy of a message. It leaves the batch's iterator alone.
func (b *Batch) HasCopy(consumer, seq uint64) bool {
	return b.peek(shelfKey(consumer, Copies, seq))
}

// peek reads a value into the scratch space.
func (b *Batch) peek(key []byte) (found bool) {
	b.index()
	value, closer, err := b.batch.Get(key)
	if err == nil {
		b.scratch, found = append(b.scratch[:0], value...), true
		err = closer.Close()
	}
	if !errors.Is(err, pebble.ErrNotFound) {
		b.fail(err)
	}
	return found
}

// Crowded reports whether the batch has copied so much that further copies should wait
// for the next. A small entry can call for gigabytes of them, which no batch can hold.
func (b *Batch) Crowded() bool {
	const mostBytes = 16 << 20
	return b.copied >= mostBytes
}

// rescueThrough rescues the messages above the floor, and returns the seq that it got to.
func (b *Batch) rescueThrough(through uint64) uint64 {
	b.iterate(messageKey(b.state.Floor+1), messageKey(through+1), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			m, err := messageAt(it)
			if err != nil {
				return err
			}
			if !b.Rescue(m.Subject, m.Seq, m.Size()) {
				through = m.Seq - 1
				break
			}
		}
		return nil
	})
	return through
}
