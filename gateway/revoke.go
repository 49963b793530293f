package gateway

import (
	"cmp"
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
)

// revocations are those in force. Apply changes them before they are durable, since
// refusing a token a moment early breaks no promise.
type revocations struct {
	added chan struct{}                  // holds one signal
	early *lru.Cache[string, earlyToken] // by token id; this node's own

	mu       sync.RWMutex
	byTarget map[revoked]entry.Revoke
	byExpiry *btree.BTreeG[entry.Revoke]

	endlessBytes, endingBytes int64
}

type revoked struct{ tokenID, user string }

func newRevocations() *revocations {
	earlier := func(a, b entry.Revoke) bool {
		return cmp.Or(cmp.Compare(a.ExpiresAt, b.ExpiresAt), cmp.Compare(a.TokenID, b.TokenID), cmp.Compare(a.User, b.User)) < 0
	}
	early, _ := lru.New[string, earlyToken](mostEarlyTokens) // fails only for a size below one
	return &revocations{added: make(chan struct{}, 1), early: early, byTarget: map[revoked]entry.Revoke{}, byExpiry: btree.NewBTreeG(earlier)}
}

func (rs *revocations) add(r entry.Revoke) {
	rs.byTarget[revoked{r.TokenID, r.User}] = r
	rs.byExpiry.Set(r)
	*rs.budgetOf(r) += revocationBytes(r)
}

func (rs *revocations) remove(r entry.Revoke) {
	delete(rs.byTarget, revoked{r.TokenID, r.User})
	rs.byExpiry.Delete(r)
	*rs.budgetOf(r) -= revocationBytes(r)
}

// find returns the revocation of a token or a user, or the zero one.
func (rs *revocations) find(target revoked) entry.Revoke {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	return rs.byTarget[target]
}

func (g *group) revoke(e entry.Revoke) {
	rs := g.revocations
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for range sweepStep {
		oldest, ok := rs.byExpiry.Min()
		if !ok || oldest.ExpiresAt > e.Time {
			break
		}
		rs.remove(oldest)
		g.batch.RemoveRevocation(oldest)
	}
	if earlier, ok := rs.byTarget[revoked{e.TokenID, e.User}]; ok { // which the new one never weakens
		rs.remove(earlier)
		e.Time, e.ExpiresAt = max(e.Time, earlier.Time), max(e.ExpiresAt, earlier.ExpiresAt)
	}
	rs.add(e)
	g.batch.SetRevocation(e)
	rs.signal()
}

func (rs *revocations) signal() {
	select {
	case rs.added <- struct{}{}:
	default:
	}
}

// makeRevocationsLast takes the end off those that have the year which the first level gave by default.
func (g *group) makeRevocationsLast() {
	const year = 366 * 24 * 60 * 60 * 1000
	rs := g.revocations
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.byExpiry.Items() {
		if r.ExpiresAt == r.Time+year {
			rs.remove(r)
			r.ExpiresAt = protocol.Never
			rs.add(r)
			g.batch.SetRevocation(r)
		}
	}
}

// Revoke voids tokens on every node, and returns the revocation that is then in force, which may be a longer one.
func (g *Gateway) Revoke(ctx context.Context, r protocol.Revocation) (protocol.Revocation, error) {
	if err := g.revocations.checkRoom(entry.Revoke(r)); err != nil {
		return r, err
	}
	if _, err := g.commit(ctx, entry.Revoke(r)); err != nil {
		return r, err
	}
	inForce := g.revocations.find(revoked{r.TokenID, r.User})
	r.Time, r.ExpiresAt = max(r.Time, inForce.Time), max(r.ExpiresAt, inForce.ExpiresAt)
	return r, g.RevokeEarlyTokens(ctx)
}

// RevocationAdded is ready when there has been one since it last was. It is for one receiver.
func (g *Gateway) RevocationAdded() <-chan struct{} {
	return g.revocations.added
}

// Revocations returns those in force, the first to expire first.
func (g *Gateway) Revocations(ctx context.Context) (all []protocol.Revocation, err error) {
	err = g.Sync(ctx)
	rs := g.revocations
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	rs.byExpiry.Ascend(entry.Revoke{ExpiresAt: clock.Millis() + 1}, func(r entry.Revoke) bool {
		all = append(all, protocol.Revocation(r))
		return true
	})
	return all, err
}

// Revoked returns an error if the caller's token is, or its key. One that does not say when it was issued counts as old.
func (g *Gateway) Revoked(caller *grant.Caller) error {
	if caller.KeyWithdrawn() {
		return protocol.Errorf(protocol.TokenExpired, "the identity provider has withdrawn the token's key; get a new token")
	}
	rs := g.revocations
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if len(rs.byTarget) == 0 && !caller.Early || caller.Anonymous() {
		return nil
	}
	now, byID, byUser := clock.Millis(), rs.byTarget[revoked{tokenID: caller.TokenID}], rs.byTarget[revoked{user: caller.User}]
	if byID.ExpiresAt > now || byUser.ExpiresAt > now && caller.Issued <= byUser.Time {
		return errRevoked
	}
	if caller.Early && rs.noteEarly(caller, byUser, now) {
		return errRevoked
	}
	return nil
}

var errRevoked = protocol.Errorf(protocol.TokenExpired, `the token has been revoked; get a new one, with an "iat" of now`)
