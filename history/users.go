package history

import (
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
