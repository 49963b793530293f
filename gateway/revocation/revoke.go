package revocation

import (
	"context"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
)

// Revoke voids tokens on every node, and returns the revocation that is then in force, which may be a longer one.
func (t *Table) Revoke(ctx context.Context, r wire.Revocation) (wire.Revocation, error) {
	if err := t.checkRoom(entry.Revoke(r)); err != nil {
		return r, err
	}
	if _, err := journal.Commit(ctx, t.journal, entry.Urgent{Entry: entry.Revoke(r)}); err != nil {
		return r, err
	}
	inForce := t.Find(r.TokenID, r.User)
	r.Time, r.ExpiresAt = max(r.Time, inForce.Time), max(r.ExpiresAt, inForce.ExpiresAt)
	return r, t.RevokeEarlyTokens(ctx)
}

// List returns the revocations in force, the first to expire first.
func (t *Table) List(ctx context.Context) (all []wire.Revocation, err error) {
	err = t.journal.Sync(ctx)
	t.Ascend(clock.Millis(), func(r entry.Revoke) bool {
		all = append(all, wire.Revocation(r))
		return true
	})
	return all, err
}

// Revoked returns an error if the caller's token is, or its key. One that does not say when it was issued counts as old.
func (t *Table) Revoked(caller *grant.Caller) error {
	if caller.KeyWithdrawn() {
		if caller.Anonymous() {
			return fault.Errorf(fault.Unavailable, "the server now allows less without a token (auth.anonymous); reconnect")
		}
		return fault.Errorf(fault.TokenExpired, "the token's key has been withdrawn; get a new token")
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(t.byTarget) == 0 && !caller.Early || caller.Anonymous() {
		return nil
	}
	now, byID, byUser := clock.Millis(), t.byTarget[target{tokenID: caller.TokenID}], t.byTarget[target{user: caller.User}]
	if byID.ExpiresAt > now || byUser.ExpiresAt > now && caller.Issued <= byUser.Time {
		return errRevoked
	}
	if caller.Early && t.noteEarly(caller, byUser, now) {
		return errRevoked
	}
	return nil
}

var errRevoked = fault.Errorf(fault.TokenExpired, `the token has been revoked; get a new one, with an "iat" of now`)
