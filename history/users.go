package history

import (
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/record"
)

func revocationKey(r entry.Revoke) []byte {
	return record.AppendField(record.AppendField([]byte{tableRevocations}, r.TokenID), r.User)
}

// SetRevocation stores a revocation, in place of any of the same token or user.
func (b *recordBatch) SetRevocation(r entry.Revoke) {
	b.durable = true
	b.state.Revocations++
	b.set(revocationKey(r), r.AppendTo(b.scratch[:0]))
}

// RemoveRevocation forgets one.
func (b *recordBatch) RemoveRevocation(r entry.Revoke) {
	b.delete(revocationKey(r))
}

// Revocations visits all that are stored.
func (s recordReader) Revocations(visit func(entry.Revoke)) error {
	return s.table(tableRevocations, func(_ []byte, r *record.Reader) { visit(entry.ReadRevoke(r)) })
}

// SetPresence stores a user's connections to a node or, with no user, until when the node counts. Zero removes it.
func (b *recordBatch) SetPresence(node uint64, user string, value int64) {
	key := append(binary.BigEndian.AppendUint64([]byte{tablePresence}, node), user...)
	if value == 0 {
		b.delete(key)
	} else {
		b.set(key, record.AppendUints(b.scratch[:0], uint64(value)))
	}
}

// Presences visits what [Batch.SetPresence] has stored.
func (s recordReader) Presences(visit func(node uint64, user string, value int64)) error {
	return s.table(tablePresence, func(key []byte, r *record.Reader) { visit(binary.BigEndian.Uint64(key), string(key[8:]), r.Int()) })
}
