package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
)

// ReadCopies visits a consumer's copies past a seq, oldest first, until visit returns false.
func (b *consumerBatch) ReadCopies(consumer, after uint64, visit func(*message.Message) bool) {
	b.iterate(consumerKey(consumer, Copies, after+1), consumerKey(consumer, Copies+1, 0), func(it *pebble.Iterator) error {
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
func (b *consumerBatch) Copy(consumer, seq uint64) {
	const recordBytes = 64
	if !b.peek(messageKey(seq)) {
		b.fail(fmt.Errorf("message %d is missing, and consumer %d needs it", seq, consumer))
	}
	b.durable = true
	b.copied += int64(len(b.scratch)) + recordBytes
	b.set(consumerKey(consumer, Copies, seq), b.scratch)
}

// HasCopy reports whether a consumer has a copy of a message. It leaves the batch's iterator alone.
func (b *consumerBatch) HasCopy(consumer, seq uint64) bool {
	return b.peek(consumerKey(consumer, Copies, seq))
}

// CopyBudgetSpent reports whether the batch has copied so much that further copies should wait
// for the next. A small entry can call for gigabytes of them, which no batch can hold.
func (b *consumerBatch) CopyBudgetSpent() bool {
	const maxBytes = 16 << 20
	return b.copied >= maxBytes
}
