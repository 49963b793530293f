package history

import (
	"encoding/binary"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

// KeyBytes is what one idempotency key counts for against the keys' disk budget.
const KeyBytes = 100

// A Key is what is remembered of a publish that had an idempotency key.
type Key struct {
	Expires int64
	Seq     uint64 // zero for a standard message
	Content entry.Digest
}

// A keyBatch is the part of a [Batch] that keeps the idempotency keys, their order of expiry and their count.
type keyBatch struct{ *changes }

// Key returns the stored key with the given id, expired or not.
func (b *keyBatch) Key(id entry.Digest) (k Key, found bool) {
	found = b.get(idKey(id), func(r *record.Reader) {
		k = Key{Expires: r.Int(), Seq: r.Uint()}
		copy(k.Content[:], r.Bytes(uint64(len(k.Content))))
	})
	return k, found
}

// AddKey stores a key under an id that has none.
func (b *keyBatch) AddKey(id entry.Digest, k Key) {
	b.durable = true
	if b.state.Keys == 0 || k.Expires < b.state.keysFrom {
		b.state.keysFrom = k.Expires
	}
	b.state.Keys++
	b.set(idKey(id), append(record.AppendUints(b.scratch[:0], uint64(k.Expires), k.Seq), k.Content[:]...))
	b.set(expiryKey(k.Expires, id), b.scratch[:0])
}

// RemoveKey removes the key with the given id and expiry.
func (b *keyBatch) RemoveKey(id entry.Digest, expires int64) {
	b.durable = true
	b.state.Keys--
	b.delete(idKey(id))
	b.delete(expiryKey(expires, id))
}

// ForgetKeys removes up to limit keys that have expired by now, oldest first.
func (b *keyBatch) ForgetKeys(now int64, limit int) {
	b.iterate(expiryKey(b.state.keysFrom, entry.Digest{}), expiryKey(math.MaxInt64, entry.Digest{}), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			expires, id := int64(binary.BigEndian.Uint64(it.Key()[1:])), entry.Digest(it.Key()[9:])
			b.state.keysFrom = expires
			if expires > now || limit == 0 {
				break
			}
			b.RemoveKey(id, expires)
			limit--
		}
		return nil
	})
}
