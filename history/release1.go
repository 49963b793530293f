package history

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// This file has the consumers of the first feature level, which a store holds until its cluster has left that level.

// A Release1Kind is one kind of a consumer's records, filed by seq. This package reads only the copies.
type Release1Kind byte

// The kinds, in the order in which they are stored.
const (
	Settings    Release1Kind = 1 + iota // one record, at seq 0
	Progress                            // one record, at seq 0
	Unsettled                           // a record for each message that it has read and not settled
	DeadLetters                         // a record for each
	Copies                              // the dead letters' messages, and the unsettled ones that history has lost
)

func consumerKey(consumer uint64, kind Release1Kind, seq uint64) []byte {
	key := binary.BigEndian.AppendUint64(append(make([]byte, 0, 18), tableRelease1), consumer)
	return binary.BigEndian.AppendUint64(append(key, byte(kind)), seq)
}

// A Release1Reader reads their records.
type Release1Reader struct{ *database }

// Release1 returns a reader for the consumers of the first feature level.
func (s *Store) Release1() Release1Reader {
	return Release1Reader{s.database}
}

// A Release1Batch is the part of a [Batch] that reads and writes consumers' records.
type Release1Batch struct {
	*changes
	copied int64 // bytes, by Copy
}

// Put stores a consumer's record.
func (b *Release1Batch) Put(consumer uint64, kind Release1Kind, seq uint64, r Record) {
	b.durable = true
	b.set(consumerKey(consumer, kind, seq), r.AppendTo(b.scratch[:0]))
}

// Remove removes a consumer's record, if it has one.
func (b *Release1Batch) Remove(consumer uint64, kind Release1Kind, seq uint64) {
	b.durable = true
	b.delete(consumerKey(consumer, kind, seq))
}

// RemoveConsumer removes all records of a consumer.
func (b *Release1Batch) RemoveConsumer(consumer uint64) {
	b.durable = true
	b.deleteRange(consumerKey(consumer, 0, 0), consumerKey(consumer+1, 0, 0))
}

// Get reads a consumer's record, and reports whether there is one.
func (b *Release1Batch) Get(consumer uint64, kind Release1Kind, seq uint64, read func(*record.Reader)) bool {
	return b.get(consumerKey(consumer, kind, seq), read)
}

// Message visits a message that must exist: the consumer's copy if copied, or else history's.
func (b *Release1Batch) Message(consumer, seq uint64, copied bool, visit func(*message.Message)) {
	key := messageKey(seq)
	if copied {
		key = consumerKey(consumer, Copies, seq)
	}
	found := b.get(key, func(r *record.Reader) {
		m := r.Message(seq)
		if !r.Damaged {
			visit(&m)
		}
	})
	if !found {
		b.fail(fmt.Errorf("message %d of consumer %d is missing", seq, consumer))
	}
}

// Consumers visits the settings, the progress and the open messages of each consumer, in that order.
func (s Release1Reader) Consumers(visit func(consumer uint64, kind Release1Kind, seq uint64, r *record.Reader)) error {
	return s.read(func(it *pebble.Iterator) error {
		boundTable(it, tableRelease1)
		for it.First(); it.Valid(); {
			consumer, kind := binary.BigEndian.Uint64(it.Key()[1:]), Release1Kind(it.Key()[9])
			if kind > Unsettled {
				it.SeekGE(consumerKey(consumer+1, 0, 0))
				continue
			}
			r := recordAt(it)
			visit(consumer, kind, seqOf(it.Key()), &r)
			if err := check(&r, it.Key()); err != nil {
				return err
			}
			it.Next()
		}
		return it.Error()
	})
}

// DeadLetters visits a consumer's dead letters past one seq and through another, each
// with its message, until visit returns false. Both are valid only during the visit.
func (s Release1Reader) DeadLetters(consumer, after, through uint64, visit func(letter *record.Reader, m *message.Message) bool) error {
	if after >= through {
		return nil
	}
	return s.read(func(letters *pebble.Iterator) error {
		copies, err := letters.Clone(pebble.CloneOptions{})
		if err != nil {
			return err
		}
		defer copies.Close()
		letters.SetBounds(consumerKey(consumer, DeadLetters, after+1), consumerKey(consumer, DeadLetters, through+1))
		for letters.First(); letters.Valid(); letters.Next() {
			seq := seqOf(letters.Key())
			if !copies.SeekPrefixGE(consumerKey(consumer, Copies, seq)) {
				return errors.Join(fmt.Errorf("dead letter %d of consumer %d has no message", seq, consumer), copies.Error())
			}
			m, err := messageAt(copies)
			letter := recordAt(letters)
			if err != nil || !visit(&letter, &m) || letter.Damaged {
				return errors.Join(err, check(&letter, letters.Key()))
			}
		}
		return letters.Error()
	})
}

// ConsumerRecords visits all of a consumer's records of one kind, in order. It is for [Repair.Mend].
func (s Release1Reader) ConsumerRecords(consumer uint64, kind Release1Kind, visit func(seq uint64, r *record.Reader)) error {
	return s.each(consumerKey(consumer, kind, 0), consumerKey(consumer, kind+1, 0), func(key []byte, r *record.Reader) { visit(seqOf(key), r) })
}

// ReadCopies visits a consumer's copies past a seq, oldest first, until visit returns false.
func (b *Release1Batch) ReadCopies(consumer, after uint64, visit func(*message.Message) bool) {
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
func (b *Release1Batch) Copy(consumer, seq uint64) {
	const recordBytes = 64
	if !b.peek(messageKey(seq)) {
		b.fail(fmt.Errorf("message %d is missing, and consumer %d needs it", seq, consumer))
	}
	b.durable = true
	b.copied += int64(len(b.scratch)) + recordBytes
	b.set(consumerKey(consumer, Copies, seq), b.scratch)
}

// HasCopy reports whether a consumer has a copy of a message. It leaves the batch's iterator alone.
func (b *Release1Batch) HasCopy(consumer, seq uint64) bool {
	return b.peek(consumerKey(consumer, Copies, seq))
}

// CopyBudgetSpent reports whether the batch has copied so much that further copies should wait
// for the next. A small entry can call for gigabytes of them, which no batch can hold.
func (b *Release1Batch) CopyBudgetSpent() bool {
	const maxBytes = 16 << 20
	return b.copied >= maxBytes
}
