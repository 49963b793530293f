package history

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A RecordKind is one kind of a consumer's records, filed by seq. This package reads only the copies.
type RecordKind byte

// The kinds, in the order in which they are stored.
const (
	Settings    RecordKind = 1 + iota // one record, at seq 0
	Progress                          // one record, at seq 0
	Unsettled                         // a record for each message that it has read and not settled
	DeadLetters                       // a record for each
	Copies                            // the dead letters' messages, and the unsettled ones that history has lost
)

func consumerKey(consumer uint64, kind RecordKind, seq uint64) []byte {
	key := binary.BigEndian.AppendUint64(append(make([]byte, 0, 18), tableConsumers), consumer)
	return binary.BigEndian.AppendUint64(append(key, byte(kind)), seq)
}

// A Record can append its stored form.
type Record interface {
	AppendTo(dst []byte) []byte
}

// A consumerBatch is the part of a [Batch] that reads and writes consumers' records.
type consumerBatch struct {
	*changes
	copied int64 // bytes, by Copy
}

// Put stores a consumer's record.
func (b *consumerBatch) Put(consumer uint64, kind RecordKind, seq uint64, r Record) {
	b.durable = true
	b.set(consumerKey(consumer, kind, seq), r.AppendTo(b.scratch[:0]))
}

// Remove removes a consumer's record, if it has one.
func (b *consumerBatch) Remove(consumer uint64, kind RecordKind, seq uint64) {
	b.durable = true
	b.delete(consumerKey(consumer, kind, seq))
}

// RemoveConsumer removes all records of a consumer.
func (b *consumerBatch) RemoveConsumer(consumer uint64) {
	b.durable = true
	b.deleteRange(consumerKey(consumer, 0, 0), consumerKey(consumer+1, 0, 0))
}

// Get reads a consumer's record, and reports whether there is one.
func (b *consumerBatch) Get(consumer uint64, kind RecordKind, seq uint64, read func(*record.Reader)) bool {
	return b.get(consumerKey(consumer, kind, seq), read)
}

// Message visits a message that must exist: the consumer's copy if copied, or else history's.
func (b *consumerBatch) Message(consumer, seq uint64, copied bool, visit func(*message.Message)) {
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
func (s recordReader) Consumers(visit func(consumer uint64, kind RecordKind, seq uint64, r *record.Reader)) error {
	return s.read(func(it *pebble.Iterator) error {
		boundTable(it, tableConsumers)
		for it.First(); it.Valid(); {
			consumer, kind := binary.BigEndian.Uint64(it.Key()[1:]), RecordKind(it.Key()[9])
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
func (s recordReader) DeadLetters(consumer, after, through uint64, visit func(letter *record.Reader, m *message.Message) bool) error {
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

// HasCopy reports whether a consumer has a copy of a message.
func (s recordReader) HasCopy(consumer, seq uint64) (found bool, err error) {
	err = s.read(func(it *pebble.Iterator) error {
		found = it.SeekPrefixGE(consumerKey(consumer, Copies, seq))
		return it.Error()
	})
	return found, err
}

// ConsumerRecords visits all of a consumer's records of one kind, in order. It is for [Repair.Mend].
func (s recordReader) ConsumerRecords(consumer uint64, kind RecordKind, visit func(seq uint64, r *record.Reader)) error {
	return s.each(consumerKey(consumer, kind, 0), consumerKey(consumer, kind+1, 0), func(key []byte, r *record.Reader) { visit(seqOf(key), r) })
}
