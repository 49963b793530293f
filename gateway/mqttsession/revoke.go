package mqttsession

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
)

// A revocation may lapse before a will is due, and may concern more sessions than one entry can visit. So the
// table only notes the turn at which it came, for as long as anything from before that is left.

// A token is the id of one with which wills were given.
type token struct {
	id             string
	wills          int
	revokedThrough uint64
}

func (w *will) revoked() bool {
	return w.token != nil && w.turn <= w.token.revokedThrough
}

// Revoke voids the wills of a token, or has the sweep end the sessions of a user.
func (t *Table) Revoke(e entry.Revoke) {
	held := t.tokens[e.TokenID]
	if held != nil {
		held.revokedThrough = t.turns
		t.batch.Put(history.Address{Kind: history.MQTTRevokedToken, Name: held.id}, number(t.turns))
	}
	a := t.accounts.byPayer[fair.Payer{Kind: fair.User, Name: e.User}]
	if a != nil {
		a.revokedThrough = t.turns
		t.accounts.revoked.Set(a)
		t.batch.Put(history.Address{Kind: history.MQTTRevokedUser, Name: e.User}, number(t.turns))
	}
}

func (t *Table) holdToken(id string) *token {
	if id == "" {
		return nil
	}
	held := t.tokens[id]
	if held == nil {
		held = &token{id: id}
		t.tokens[id] = held
	}
	held.wills++
	return held
}

func (t *Table) releaseToken(held *token) {
	if held == nil {
		return
	}
	held.wills--
	if held.wills > 0 {
		return
	}
	delete(t.tokens, held.id)
	if held.revokedThrough != 0 {
		t.batch.Remove(history.Address{Kind: history.MQTTRevokedToken, Name: held.id})
	}
}

// firstRevoked returns one of an account's sessions that are from before its revocation, or nil.
func (all *accounts) firstRevoked(a *account) *Session {
	for _, attached := range []bool{false, true} {
		s := all.oldest(a, attached, nil)
		if s != nil && s.revoked() {
			return s
		}
	}
	return nil
}

// forgetRevocation does so if it has no session left to end.
func (t *Table) forgetRevocation(a *account) {
	if t.accounts.firstRevoked(a) == nil {
		a.revokedThrough = 0
		t.accounts.revoked.Delete(a)
		t.batch.Remove(history.Address{Kind: history.MQTTRevokedUser, Name: a.payer.Name})
	}
}
