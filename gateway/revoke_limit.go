package gateway

import (
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/protocol"
)

// mostRevocationBytes bounds the memory of the revocations that never end, and separately
// of those that do, so that it always stays possible to revoke. Each is about 200,000.
const mostRevocationBytes = 64 << 20

func revocationBytes(r entry.Revoke) int64 {
	const inMemory = 300 // its places in a map and a tree
	return int64(inMemory + len(r.TokenID) + len(r.User))
}

// budgetOf returns the count of bytes that r belongs to.
func (rs *revocations) budgetOf(r entry.Revoke) *int64 {
	if r.ExpiresAt >= protocol.Never {
		return &rs.endlessBytes
	}
	return &rs.endingBytes
}

// checkRoom refuses a revocation rather than let an older one lapse.
func (rs *revocations) checkRoom(r entry.Revoke) error {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	earlier, renews := rs.byTarget[revoked{r.TokenID, r.User}]
	endless := r.ExpiresAt >= protocol.Never
	switch {
	case *rs.budgetOf(r)+revocationBytes(r) <= mostRevocationBytes:
		return nil
	case renews && (!endless || earlier.ExpiresAt >= protocol.Never): // it takes the place of the earlier one
		return nil
	case endless:
		return protocol.Errorf(protocol.StorageFull,
			`the server holds its limit of revocations that never end, so nothing was revoked; give an "expires_at" that is later than the tokens' "exp"`)
	}
	if oldest, _ := rs.byExpiry.Min(); oldest.ExpiresAt <= r.Time { // applying r forgets it
		return nil
	}
	return protocol.Errorf(protocol.StorageFull,
		`the server holds its limit of revocations with an "expires_at", so nothing was revoked; leave it out, or retry when some have ended`)
}
