package state

import (
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// Revocations is the table of those in force. The machine changes it before the change is
// durable, since refusing a token a moment early breaks no promise.
type Revocations interface {
	// Find returns the revocation of a token or a user, or the zero one.
	Find(tokenID, user string) entry.Revoke
	// Ascend visits those that end after a time, the first to end first, until visit returns false.
	Ascend(after int64, visit func(entry.Revoke) bool)
	// Put adds r in place of any other of the same token or user.
	Put(r entry.Revoke)
	Remove(r entry.Revoke)
}

// maxLapsed bounds the revocations that one entry forgets.
const maxLapsed = 2048

func (g *group) revoke(e entry.Revoke) {
	var lapsed []entry.Revoke
	g.Revocations.Ascend(-1, func(r entry.Revoke) bool {
		if r.ExpiresAt <= e.Time {
			lapsed = append(lapsed, r)
		}
		return r.ExpiresAt <= e.Time && len(lapsed) < maxLapsed
	})
	for _, r := range lapsed {
		g.Revocations.Remove(r)
		g.batch.RemoveRevocation(r)
	}
	earlier := g.Revocations.Find(e.TokenID, e.User) // which the new one never weakens
	e.Time, e.ExpiresAt = max(e.Time, earlier.Time), max(e.ExpiresAt, earlier.ExpiresAt)
	g.putRevocation(e)
	g.sessions.Revoke(e)
}

func (g *group) putRevocation(r entry.Revoke) {
	g.Revocations.Put(r)
	g.batch.SetRevocation(r)
}

// makeRevocationsLast takes the end off those that have the year which the first level gave by default.
func (g *group) makeRevocationsLast() {
	const year = 366 * 24 * 60 * 60 * 1000
	var yearly []entry.Revoke
	g.Revocations.Ascend(-1, func(r entry.Revoke) bool {
		if r.ExpiresAt == r.Time+year {
			yearly = append(yearly, r)
		}
		return true
	})
	for _, r := range yearly {
		r.ExpiresAt = message.Never
		g.putRevocation(r)
	}
}
