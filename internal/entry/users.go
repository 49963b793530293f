package entry

import "github.com/tidegate/tidegate/internal/record"

// Revoke stores a revocation. It also forgets some that had expired by its time, which is enough to bound their number.
type Revoke struct {
	TokenID   string
	User      string
	Time      int64
	ExpiresAt int64
}

// Size implements [Entry].
func (r Revoke) Size() int64 { return smallSize + int64(len(r.TokenID)+len(r.User)) }

// AppendTo appends the stored form.
func (r Revoke) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(record.AppendField(dst, r.TokenID), r.User), uint64(r.Time), uint64(r.ExpiresAt))
}

// ReadRevoke undoes [Revoke.AppendTo].
func ReadRevoke(r *record.Reader) Revoke {
	return Revoke{TokenID: string(r.Field()), User: string(r.Field()), Time: r.Int(), ExpiresAt: r.Int()}
}
