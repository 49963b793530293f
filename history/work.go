package history

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
)

// A Kind is one kind of the records of consumers, their queues and MQTT's sessions. This package files them, and reads none.
type Kind byte

// The kinds. Each comment gives the owner, and then the other parts of an address that the kind uses.
const (
	ConsumerSettings Kind = 1 + iota // consumer
	ConsumerProgress                 // consumer
	InFlight                         // consumer, receipt, seq
	Opened                           // consumer, seq
	Ready                            // consumer, class, seq
	Alarm                            // consumer, time, seq
	LastOfSubject                    // consumer, subject
	Dead                             // consumer, seq
	Taken                            // consumer, queue, turn
	Queue                            // queue
	QueueRun                         // queue, the last turn
	QueueExpiry                      // queue, time, turn
	QueueTotals                      // none
	Scheduled                        // none, time, seq
	Superseded                       // none, pattern
	Superseding                      // a hash of the pattern, seq, pattern
	ReportHeader                     // none, seq
	ReportRow                        // none, seq, consumer
	ReportTotals                     // none
)

// The kinds of MQTT's sessions, which [Batch.RemoveWork] leaves.
const (
	MQTTTurns        Kind = 64 + iota // none
	MQTTSession                       // session
	MQTTSubscription                  // session, filter
	MQTTUnreleased                    // session, packet id / 64
	MQTTWill                          // session
	MQTTRetained                      // session, the number of a flight or the filter of a walk
	MQTTRevokedToken                  // none, token id
	MQTTRevokedUser                   // none, user
	MQTTWindow                        // session
	MQTTGroupTurn                     // consumer
)

// endOfWorkFile returns the key at which a file must end that begins with a kind. The kinds that grow with
// the messages have files of their own, or every change to the small ones around them would have them compacted again.
func endOfWorkFile(first Kind) []byte {
	for _, end := range [...]Kind{QueueRun, QueueRun + 1, ReportHeader, ReportRow, ReportRow + 1} {
		if first < end {
			return []byte{tableWork, byte(end)}
		}
	}
	return []byte{tableWork + 1}
}

// An Address is the key of such a record. Addresses sort by their fields, in order.
type Address struct {
	Kind  Kind
	Owner uint64
	A, B  uint64
	Name  string
}

func (a Address) appendKey(dst []byte) []byte {
	dst = append(dst, tableWork, byte(a.Kind))
	for _, n := range [...]uint64{a.Owner, a.A, a.B} {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return append(dst, a.Name...)
}

const addressBytes = 26

func (a Address) key() []byte {
	return a.appendKey(make([]byte, 0, addressBytes+len(a.Name)))
}

func addressOf(key []byte) Address {
	number := binary.BigEndian.Uint64
	return Address{Kind: Kind(key[1]), Owner: number(key[2:]), A: number(key[10:]), B: number(key[18:]), Name: string(key[addressBytes:])}
}

// A Record can append its stored form.
type Record interface {
	AppendTo(dst []byte) []byte
}

// Records reads the records of consumers and queues. It keeps its first error for whoever lent it.
// What a callback is given is valid only until it returns.
type Records interface {
	// Get reads a record, and reports whether there is one. Its callback must not use the store.
	Get(at Address, read func(*record.Reader)) bool
	// First is Get for the first record of one kind and owner from an address on.
	First(from Address, read func(*record.Reader))
	// Walk visits the records of one kind and owner, in order from an address, until visit returns false.
	// Its callback may not begin another walk.
	Walk(from Address, visit func(Address, *record.Reader) bool)
}

// A workBatch is the part of a [Batch] that reads and writes them.
type workBatch struct{ *changes }

// Put stores a record. A nil one is an address alone.
func (b *workBatch) Put(at Address, r Record) {
	b.durable = true
	b.PutUnsynced(at, r)
}

// PutUnsynced is Put for a record that gives its batch no cause to wait for the disk.
func (b *workBatch) PutUnsynced(at Address, r Record) {
	value := b.scratch[:0]
	if r != nil {
		value = r.AppendTo(value)
	}
	b.key = at.appendKey(b.key[:0])
	b.setIn(b.batchFor(at.Kind), b.key, value)
}

// Remove removes a record, if there is one.
func (b *workBatch) Remove(at Address) {
	b.durable = true
	b.RemoveUnsynced(at)
}

// RemoveUnsynced is to Remove as PutUnsynced is to Put.
func (b *workBatch) RemoveUnsynced(at Address) {
	b.key = at.appendKey(b.key[:0])
	b.deleteIn(b.batchFor(at.Kind), b.key)
}

// RemoveRange removes the records from one address up to but not including another.
func (b *workBatch) RemoveRange(from, to Address) {
	b.durable = true
	b.deleteRange(from.key(), to.key())
}

// RemoveWork removes all records of consumers and queues. It is for [Repair.Mend].
func (b *workBatch) RemoveWork() {
	b.durable = true
	b.deleteRange([]byte{tableWork}, []byte{tableWork, byte(MQTTTurns)})
}

// Get implements [Records].
func (b *workBatch) Get(at Address, read func(*record.Reader)) bool {
	key := at.key()
	if !b.peek(key) {
		return false
	}
	r := record.Reader{Rest: b.scratch}
	read(&r)
	b.fail(check(&r, key))
	return true
}

// First implements [Records].
func (b *workBatch) First(from Address, read func(*record.Reader)) {
	b.iterateWith(&b.finder, from.key(), from.nextOwner().key(), func(it *pebble.Iterator) error { return readFirst(it, read) })
}

// Walk implements [Records].
func (b *workBatch) Walk(from Address, visit func(Address, *record.Reader) bool) {
	b.iterate(from.key(), from.nextOwner().key(), func(it *pebble.Iterator) error { return walk(it, visit) })
}

// WalkKind is Walk for the records of all owners from that of the address on.
func (b *workBatch) WalkKind(from Address, visit func(Address, *record.Reader) bool) {
	b.iterate(from.key(), Address{Kind: from.Kind + 1}.key(), func(it *pebble.Iterator) error { return walk(it, visit) })
}

// Fail makes the batch's commit fail, since its records contradict each other.
func (b *workBatch) Fail(err error) {
	b.fail(err)
}

func (a Address) nextOwner() Address {
	return Address{Kind: a.Kind, Owner: a.Owner + 1}
}

func walk(it *pebble.Iterator, visit func(Address, *record.Reader) bool) error {
	var r record.Reader
	for it.First(); it.Valid(); it.Next() {
		r = recordAt(it)
		if more := visit(addressOf(it.Key()), &r); !more || r.Damaged {
			return check(&r, it.Key())
		}
	}
	return it.Error()
}

func readFirst(it *pebble.Iterator, read func(*record.Reader)) error {
	return walk(it, func(_ Address, r *record.Reader) bool {
		read(r)
		return false
	})
}

// Each visits all records of a kind, in order.
func (s recordReader) Each(kind Kind, visit func(Address, *record.Reader)) error {
	return s.read(func(it *pebble.Iterator) error {
		it.SetBounds(Address{Kind: kind}.key(), Address{Kind: kind + 1}.key())
		return walk(it, func(at Address, r *record.Reader) bool {
			visit(at, r)
			return true
		})
	})
}

// View lends f the records as they are stored, and returns the first error in reading them. Its caller may be
// holding up the writer, so it does not queue behind other reads. One view runs at a time.
func (s recordReader) View(f func(Records)) error {
	return s.viewIn(s.viewSlot, f)
}

// LongView is View for a reader that holds up nobody. It takes its turn among the other reads.
func (s recordReader) LongView(f func(Records)) error {
	return s.viewIn(s.slots, f)
}

func (s recordReader) viewIn(slots chan struct{}, f func(Records)) error {
	return s.readIn(slots, func(it *pebble.Iterator) error {
		v := &view{db: s.db, it: it}
		f(v)
		return v.err
	})
}

type view struct {
	db  *pebble.DB
	it  *pebble.Iterator
	err error
}

func (v *view) Get(at Address, read func(*record.Reader)) (found bool) {
	v.err = errors.Join(v.err, get(v.db, at.key(), func(r *record.Reader) error {
		found = true
		read(r)
		return nil
	}))
	return found
}

func (v *view) First(from Address, read func(*record.Reader)) {
	it, err := v.it.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: from.key(), UpperBound: from.nextOwner().key()}})
	if err == nil {
		err = errors.Join(readFirst(it, read), it.Close())
	}
	v.err = errors.Join(v.err, err)
}

func (v *view) Walk(from Address, visit func(Address, *record.Reader) bool) {
	v.it.SetBounds(from.key(), from.nextOwner().key())
	v.err = errors.Join(v.err, walk(v.it, visit))
}
