package revocation

import (
	"context"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
)

// An issuer whose clock is ahead dates its tokens in the future, so one from just before a
// user's revocation looks as if it came after. Only a node that was shown the token before
// its date can tell. That node revokes the token by its id, for every node and across restarts.

// maxEarlyTokens is how many such tokens a node remembers. Each matters for [grant.ClockSkew].
const maxEarlyTokens = 1 << 16

// An earlyToken is what is remembered of a token that was shown before its date.
type earlyToken struct {
	user            string
	issued, expires int64
}

// mayPrecede reports whether an early token with the given date may be older than a user's revocation.
func mayPrecede(issued int64, r entry.Revoke) bool {
	return r.Time < issued && issued <= r.Time+grant.ClockSkew.Milliseconds()
}

// noteEarly remembers the token of an early caller, and reports whether the revocation of its user voids it.
func (t *Table) noteEarly(caller *grant.Caller, byUser entry.Revoke, now int64) (void bool) {
	void = byUser.ExpiresAt > now && mayPrecede(caller.Issued, byUser)
	if void || now < caller.Issued {
		t.early.Add(caller.TokenID, earlyToken{caller.User, caller.Issued, caller.Expires.UnixMilli()})
	}
	if void {
		t.signal()
	}
	return void
}

// RevokeEarlyTokens revokes the tokens that only this node knows to be void.
// The receiver of [Table.Added] must call it.
func (t *Table) RevokeEarlyTokens(ctx context.Context) error {
	for _, id := range t.early.Keys() {
		token, _ := t.early.Peek(id)
		now, byUser := clock.Millis(), t.Find("", token.user)
		end := min(token.expires, byUser.ExpiresAt)
		if end > now && mayPrecede(token.issued, byUser) {
			if _, err := journal.Commit(ctx, t.journal, entry.Revoke{TokenID: id, Time: now, ExpiresAt: end}); err != nil {
				return err
			}
			t.early.Remove(id)
		} else if now > token.issued+grant.ClockSkew.Milliseconds() {
			t.early.Remove(id)
		}
	}
	return nil
}
