package revocation

import (
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// maxBytes bounds the memory of the revocations that never end, and separately
// of those that do, so that it always stays possible to revoke. Each is about 200,000.
const maxBytes = 64 << 20

func sizeOf(r entry.Revoke) int64 {
	const inMemory = 300 // its places in a map and a tree
	return int64(inMemory + len(r.TokenID) + len(r.User))
}

// budgetOf returns the count of bytes that r belongs to.
func (t *Table) budgetOf(r entry.Revoke) *int64 {
	if r.ExpiresAt >= message.Never {
		return &t.endlessBytes
	}
	return &t.endingBytes
}

// checkRoom refuses a revocation rather than let an older one lapse.
func (t *Table) checkRoom(r entry.Revoke) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	earlier, renews := t.byTarget[target{r.TokenID, r.User}]
	endless := r.ExpiresAt >= message.Never
	switch {
	case *t.budgetOf(r)+sizeOf(r) <= maxBytes:
		return nil
	case renews && (!endless || earlier.ExpiresAt >= message.Never): // it takes the place of the earlier one
		return nil
	case endless:
		return fault.Errorf(fault.StorageFull,
			`the server holds its limit of revocations that never end, so nothing was revoked; give an "expires_at" that is later than the tokens' "exp"`)
	}
	if oldest, _ := t.byExpiry.Min(); oldest.ExpiresAt <= r.Time { // applying r forgets it
		return nil
	}
	return fault.Errorf(fault.StorageFull,
		`the server holds its limit of revocations with an "expires_at", so nothing was revoked; leave it out, or retry when some have ended`)
}
