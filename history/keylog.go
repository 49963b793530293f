package history

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// Ids are random, so a record for each would have Pebble search all its levels for every new key, and rewrite
// old keys at every compaction. Keys are therefore added to the end of a log, many to a record, and a [keyIndex] finds them.

// keysPerRecord bounds what is read to find one key, and rewritten to remove one.
const keysPerRecord = 64

// A keyRecord is one of the log that is being filled, with keys that expire at the same time.
type keyRecord struct {
	expires int64
	count   int
	value   []byte
}

func (r *keyRecord) add(id entry.Digest, k Key) {
	if r.count == 0 {
		r.expires, r.value = k.Expires, record.AppendUints(r.value[:0], uint64(k.Expires))
	}
	r.count++
	r.value = append(record.AppendUints(append(r.value, id[:]...), k.Seq), k.Content[:]...)
}

// loggedKeys reads a record of the log.
func loggedKeys(r *record.Reader) iter.Seq2[entry.Digest, Key] {
	return func(yield func(entry.Digest, Key) bool) {
		for expires := r.Int(); r.More(); {
			id := readDigest(r)
			k := Key{Expires: expires, Seq: r.Uint(), Content: readDigest(r)}
			if r.Damaged || !yield(id, k) {
				return
			}
		}
	}
}

func keyLogKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), tableKeyLog), number)
}

func keyLogExpiryKey(expires int64, number uint64) []byte {
	return binary.BigEndian.AppendUint64(expiryPrefix(expires), number)
}

func (b *keyBatch) logKey(id entry.Digest, k Key) {
	if b.open.count == keysPerRecord || b.open.expires != k.Expires {
		b.endKeyRecord()
	}
	b.open.add(id, k)
	b.keys.add(id, b.state.keyRecords+1)
}

// endKeyRecord writes the record that is being filled. Each read of the log begins with it, and an entry
// looks for its keys before it adds them. So no record spans two entries, and their grouping does not show.
func (b *keyBatch) endKeyRecord() {
	if b.open.count == 0 {
		return
	}
	b.open.count = 0
	b.state.keyRecords++
	b.set(keyLogKey(b.state.keyRecords), append(b.scratch[:0], b.open.value...))
	b.set(keyLogExpiryKey(b.open.expires, b.state.keyRecords), b.scratch[:0])
	if b.keys.recent.count >= keysPerRun {
		b.sealRun()
	}
}

// findLogged returns a key and the number of its record, which is zero if the log does not have it.
func (b *keyBatch) findLogged(id entry.Digest) (_ Key, number uint64) {
	b.endKeyRecord()
	for _, number := range b.candidates(id) {
		for other, k := range b.readKeyRecord(number) {
			if other == id {
				return k, number
			}
		}
	}
	return Key{}, 0
}

// readKeyRecord returns the keys of a record, or none if it is gone. Meanwhile the batch must not be used.
func (b *keyBatch) readKeyRecord(number uint64) iter.Seq2[entry.Digest, Key] {
	return func(yield func(entry.Digest, Key) bool) {
		key := keyLogKey(number)
		if b.peek(key) {
			r := record.Reader{Rest: b.scratch}
			loggedKeys(&r)(yield)
			b.fail(check(&r, key))
		}
	}
}

// unlog removes the unwanted keys of a record, of which there must be one. It leaves the batch's iterator alone.
func (b *keyBatch) unlog(number uint64, unwanted func(entry.Digest) bool) {
	var left keyRecord
	var removed uint64
	var expires int64
	for id, k := range b.readKeyRecord(number) {
		expires = k.Expires
		if unwanted(id) {
			removed++
			b.keys.remove(id, number)
		} else {
			left.add(id, k)
		}
	}
	if removed == 0 {
		b.fail(fmt.Errorf("record %d of the idempotency keys is missing", number))
		return
	}
	b.state.Keys -= removed
	if left.count > 0 {
		b.set(keyLogKey(number), left.value)
	} else {
		b.delete(keyLogKey(number))
		b.delete(keyLogExpiryKey(expires, number))
	}
	b.shrinkRun(number, removed)
}
