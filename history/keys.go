package history

import (
	"encoding/binary"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/record"
)

// An idempotency key is stored in one of two ways. From the shared feature level on it is logged: see keylog.go.
// Before that, and after a repair, it is plain: a record of its own under its id.

// KeyBytes is what one idempotency key counts for against the keys' disk budget.
const KeyBytes = 100

// A Key is what is remembered of a publish that had an idempotency key.
type Key struct {
	Expires int64
	Seq     uint64 // zero for a standard message
	Content entry.Digest
}

func (k Key) appendTo(dst []byte) []byte {
	return append(record.AppendUints(dst, uint64(k.Expires), k.Seq), k.Content[:]...)
}

func readKey(r *record.Reader) Key {
	return Key{Expires: r.Int(), Seq: r.Uint(), Content: readDigest(r)}
}

func readDigest(r *record.Reader) (d entry.Digest) {
	copy(d[:], r.Bytes(uint64(len(d))))
	return d
}

// A keyBatch is the part of a [Batch] that keeps the idempotency keys, their order of expiry and their count.
type keyBatch struct {
	*changes
	keys *keyIndex
	open keyRecord
}

// ExpectKeys makes it quicker to look for the keys of some items.
func (b *keyBatch) ExpectKeys(items []entry.Item) {
	b.keys.recent.fetch(items)
}

// Key returns the stored key with the given id, expired or not.
func (b *keyBatch) Key(id entry.Digest) (k Key, found bool) {
	k, number := b.findLogged(id)
	if number != 0 || b.state.Keys == b.keys.logged {
		return k, number != 0
	}
	found = b.get(idKey(id), func(r *record.Reader) { k = readKey(r) })
	return k, found
}

// AddKey stores a key under an id for which the same entry has called Key, and that has none by now.
func (b *keyBatch) AddKey(id entry.Digest, k Key) {
	b.durable = true
	if b.state.Keys == 0 || k.Expires < b.state.keysFrom {
		b.state.keysFrom = k.Expires
	}
	b.state.Keys++
	if b.state.Level >= member.Shared {
		b.logKey(id, k)
		return
	}
	b.set(idKey(id), k.appendTo(b.scratch[:0]))
	b.set(expiryKey(k.Expires, id), b.scratch[:0])
}

// RemoveKey removes the key with the given id and expiry.
func (b *keyBatch) RemoveKey(id entry.Digest, expires int64) {
	b.durable = true
	if _, number := b.findLogged(id); number != 0 {
		b.unlog(number, func(other entry.Digest) bool { return other == id })
	} else {
		b.removePlain(id, expires)
	}
}

func (b *keyBatch) removePlain(id entry.Digest, expires int64) {
	b.state.Keys--
	b.delete(idKey(id))
	b.delete(expiryKey(expires, id))
}

// ForgetKeys removes keys that have expired by now, oldest first. It stops at limit, or at the end of the record of the log that passes it.
func (b *keyBatch) ForgetKeys(now int64, limit int) {
	b.endKeyRecord()
	before := b.state.Keys
	b.iterate(expiryPrefix(b.state.keysFrom), expiryPrefix(math.MaxInt64), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			expires, rest := int64(binary.BigEndian.Uint64(it.Key()[1:])), it.Key()[9:]
			b.state.keysFrom = expires
			if expires > now || before-b.state.Keys >= uint64(limit) {
				break
			}
			b.durable = true
			if len(rest) == len(entry.Digest{}) {
				b.removePlain(entry.Digest(rest), expires)
			} else {
				b.unlog(seqOf(rest), func(entry.Digest) bool { return true })
			}
		}
		return nil
	})
	b.joinSparseRuns()
}
