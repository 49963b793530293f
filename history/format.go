package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// formatVersion is raised by any change to this file that an older server would misread.
// Each earlier one has its step in [Store.migrate].
const formatVersion = 2

// The first byte of a key names its table. Numbers are 8 bytes big-endian in keys and
// uvarints in values.
const (
	tableBridges     = 'b' // name, 0, partition: mark; or, with no partition, lease and counts
	tableRelease1    = 'c' // consumer id, kind, seq: see Release1Kind
	tableErasures    = 'e' // kind, then see erasureRecords
	tableFloors      = 'f' // pattern, 0, exceptions: the same, then seq, time, trims
	tableMessages    = 'h' // seq: message, perhaps publisher, grant, trimmed; one that is trimmed stays for as long as it is held or pinned
	tableIndex       = 'i' // subject, 0, seq: ordinal, size, time, perhaps publisher
	tableKeyRuns     = 'j' // part, end, perhaps hint: see keyRun
	tableKeys        = 'k' // id: expiry, seq, content digest; only from the first feature level or a repair
	tableKeyLog      = 'l' // number: expiry, then id, seq and content digest of each key
	tableMarks       = 'm' // subject: seq, time, trims; with holes also count, ordinal, grant, deletion
	tablePins        = 'n' // seq: how many pins the message has
	tableOwners      = 'o' // subject: see Ownership
	tablePresence    = 'p' // node, user: connections; or, with no user, until when the node counts
	tableRequests    = 'q' // reply_to, 0, subject: seq, time
	tableRevocations = 'r' // token id, user: revocation
	tableSnapshots   = 's' // subject: seq, message
	tablePieces      = 't' // subject, 0, number: offset in the text, seq, message; see bytesPerPiece
	tablePublishers  = 'u' // publisher: bytes, after
	tableWatchers    = 'v' // node, subject: subscriptions
	tableWork        = 'w' // see Address
	tableExpiries    = 'x' // expiry, then an id of tableKeys or a number of tableKeyLog: nothing
)

var (
	formatKey    = []byte("!format")    // formatVersion
	stateKey     = []byte("!state")     // the counters of State, then its level, its digest and what is kept
	lineageKey   = []byte("!lineage")   // 1 if guaranteed, then the id and end of each epoch
	placeKey     = []byte("!place")     // State.Place
	membersKey   = []byte("!members")   // State.Members
	pauseKey     = []byte("!pause")     // State.Pause
	erasuresKey  = []byte("!erasures")  // State.Erasures
	rewrittenKey = []byte("!rewritten") // see Store.SetRewritten
	unsavedKey   = []byte("!unsaved")   // the seq from which on the snapshots may lack the messages
	divergedKey  = []byte("!diverged")  // State.Diverged
)

const maxSeq = math.MaxUint64

func messageKey(seq uint64) []byte {
	return appendMessageKey(make([]byte, 0, 9), seq)
}

func appendMessageKey(dst []byte, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, tableMessages), seq)
}

func indexKey(name subject.Subject, seq uint64) []byte {
	return appendIndexKey(make([]byte, 0, len(name)+10), name, seq)
}

// appendIndexKey ends the subject with a byte that no subject has, and that sorts below all that they do.
func appendIndexKey(dst []byte, name subject.Subject, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(appendSubjectKey(dst, tableIndex, name), 0), seq)
}

func appendSubjectKey(dst []byte, table byte, name subject.Subject) []byte {
	return append(append(dst, table), name...)
}

func idKey(id entry.Digest) []byte {
	return append([]byte{tableKeys}, id[:]...)
}

func expiryPrefix(expires int64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 25), tableExpiries), uint64(expires))
}

func expiryKey(expires int64, id entry.Digest) []byte {
	return append(expiryPrefix(expires), id[:]...)
}

// seqOf returns the seq that ends a key of the messages or the index.
func seqOf(key []byte) uint64 {
	return binary.BigEndian.Uint64(key[len(key)-8:])
}

func check(r *record.Reader, key []byte) error {
	if r.Damaged {
		return fmt.Errorf("the record %q is damaged", key)
	}
	return nil
}

// recordAt returns the value under the iterator. A failure to read it shows as damage.
func recordAt(it *pebble.Iterator) record.Reader {
	value, err := it.ValueAndErr()
	return record.Reader{Rest: value, Damaged: err != nil}
}

// appendStored appends the record of a message in history.
func appendStored(dst []byte, m *message.Message) []byte {
	dst = record.AppendMessage(dst, m)
	if m.Publisher == 0 && !m.Trimmed {
		return dst
	}
	return record.AppendUints(dst, m.Publisher, uint64(m.Grant), record.Flags(m.Trimmed))
}

func readStored(r *record.Reader, seq uint64) message.Message {
	m := r.Message(seq)
	if r.More() {
		m.Publisher, m.Grant = r.Uint(), subject.Shape(r.Uint())
		r.Flags(&m.Trimmed)
	}
	return m
}

func messageAt(it *pebble.Iterator) (message.Message, error) {
	r := recordAt(it)
	m := readStored(&r, seqOf(it.Key()))
	return m, check(&r, it.Key())
}

func (p *Posting) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, p.ordinal, uint64(p.Size), uint64(p.Time))
	if p.Publisher == 0 {
		return dst
	}
	return record.AppendUints(dst, p.Publisher)
}

func postingAt(it *pebble.Iterator, name subject.Subject) (Posting, error) {
	r := recordAt(it)
	p := Posting{Subject: name, Seq: seqOf(it.Key()), ordinal: r.Uint(), Size: r.Int(), Time: r.Int()}
	if r.More() {
		p.Publisher = r.Uint()
	}
	return p, check(&r, it.Key())
}

// get decodes the value of key, if there is one.
func get(db *pebble.DB, key []byte, decode func(*record.Reader) error) error {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	r := record.Reader{Rest: value}
	return errors.Join(decode(&r), check(&r, key))
}

// boundTable confines it to one table.
func boundTable(it *pebble.Iterator, table byte) {
	it.SetBounds([]byte{table}, []byte{table + 1})
}
