package history

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// formatVersion is raised by any change to this file that an older server would misread.
const formatVersion = 1

// The first byte of a key names its table. Numbers are 8 bytes big-endian in keys and
// uvarints in values.
const (
	tableMessages  = 'h' // seq: message
	tableIndex     = 'i' // subject, 0, seq: ordinal, size, time
	tableKeys      = 'k' // id: expiry, seq, content digest
	tableMarks     = 'm' // subject: seq, time, trims
	tableSnapshots = 's' // subject: seq, message
	tableExpiries  = 'x' // expiry, id: nothing
)

var (
	formatKey  = []byte("!format")  // formatVersion
	stateKey   = []byte("!state")   // the counters of State
	lineageKey = []byte("!lineage") // 1 if guaranteed, then the id and end of each epoch
)

func messageKey(seq uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{tableMessages}, seq)
}

// indexKey ends the subject with a byte that no subject has, and that sorts below all that they do.
func indexKey(name subject.Subject, seq uint64) []byte {
	key := append(append(make([]byte, 0, len(name)+10), tableIndex), name...)
	return binary.BigEndian.AppendUint64(append(key, 0), seq)
}

func subjectKey(table byte, name subject.Subject) []byte {
	return append([]byte{table}, name...)
}

func idKey(id entry.Digest) []byte {
	return append([]byte{tableKeys}, id[:]...)
}

func expiryKey(expires int64, id entry.Digest) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{tableExpiries}, uint64(expires)), id[:]...)
}

// seqOf returns the seq that ends a key of the messages or the index.
func seqOf(key []byte) uint64 {
	return binary.BigEndian.Uint64(key[len(key)-8:])
}

func appendUints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

const (
	flagBinary = 1 << iota
	flagRetained
	flagDeleted
	flagReplyTo
)

// appendMessage writes flags, time, the subject, any reply subject, and the data. Each subject follows its length.
func appendMessage(dst []byte, m *message.Message) []byte {
	var flags uint64
	if m.Binary {
		flags |= flagBinary
	}
	if m.Retained {
		flags |= flagRetained
	}
	if m.Deleted {
		flags |= flagDeleted
	}
	if m.ReplyTo != "" {
		flags |= flagReplyTo
	}
	dst = append(appendUints(dst, flags, uint64(m.Time), uint64(len(m.Subject))), m.Subject...)
	if m.ReplyTo != "" {
		dst = append(appendUints(dst, uint64(len(m.ReplyTo))), m.ReplyTo...)
	}
	return append(dst, m.Data...)
}

// A record reads a stored value. A value that ends early sets damaged and reads as zeros.
type record struct {
	rest    []byte
	damaged bool
}

func (r *record) uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.damaged = true
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *record) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.damaged = true
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

// message undoes appendMessage. The data is valid only as long as the value is.
func (r *record) message(seq uint64) message.Message {
	flags, time := r.uint(), r.uint()
	name := subject.Subject(r.bytes(r.uint()))
	r.damaged = r.damaged || len(name) < len("/a")
	var replyTo subject.Subject
	if flags&flagReplyTo != 0 {
		replyTo = subject.Subject(r.bytes(r.uint()))
	}
	return message.Message{
		Subject: name, ReplyTo: replyTo, Seq: seq, Time: int64(time), Data: r.rest,
		Binary: flags&flagBinary != 0, Retained: flags&flagRetained != 0, Deleted: flags&flagDeleted != 0,
	}
}

func (r *record) check(key []byte) error {
	if r.damaged {
		return fmt.Errorf("the record %q is damaged", key)
	}
	return nil
}

// recordAt returns the value under the iterator. A failure to read it shows as damage.
func recordAt(it *pebble.Iterator) record {
	value, err := it.ValueAndErr()
	return record{rest: value, damaged: err != nil}
}

func messageAt(it *pebble.Iterator) (message.Message, error) {
	r := recordAt(it)
	m := r.message(seqOf(it.Key()))
	return m, r.check(it.Key())
}

// A posting is a subject's index entry for one of its messages.
type posting struct {
	seq     uint64
	ordinal uint64 // counts the subject's messages, so that two postings give their number
	size    int64
	time    int64
}

func (p posting) appendTo(dst []byte) []byte {
	return appendUints(dst, p.ordinal, uint64(p.size), uint64(p.time))
}

func postingAt(it *pebble.Iterator) (posting, error) {
	r := recordAt(it)
	p := posting{seq: seqOf(it.Key()), ordinal: r.uint(), size: int64(r.uint()), time: int64(r.uint())}
	return p, r.check(it.Key())
}

// get decodes the value of key, if there is one.
func get(db *pebble.DB, key []byte, decode func(*record) error) error {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	r := record{rest: value}
	return errors.Join(decode(&r), r.check(key))
}

// boundTable confines it to one table.
func boundTable(it *pebble.Iterator, table byte) {
	it.SetBounds([]byte{table}, []byte{table + 1})
}
