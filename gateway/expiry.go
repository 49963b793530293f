package gateway

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A message past its expires_at stays where it is, and whoever is about to send it
// looks at the clock. If it was a snapshot, its subject has none from then on.

// refuseExpired returns why e must fail, if it must. A repeat still gets its first answer.
func refuseExpired(e entry.Publish, keys map[entry.Digest]*keyUse) error {
	for i := range e.Items {
		it := &e.Items[i]
		if message.Expired(it.Message.ExpiresAt, e.Time) && (it.Key == nil || !keys[it.Key.ID].live) {
			return protocol.AtIndex(i, protocol.Errorf(protocol.Expired,
				`"expires_at" is %d and the server's time is %d; give a later time, in milliseconds since 1970`, it.Message.ExpiresAt, e.Time))
		}
	}
	return nil
}

// retract stands in for a snapshot that expired before s could send it, so that the
// reader does not keep the value before it.
func (s *Subscription) retract(expired *protocol.Encoded, out *protocol.Buffer) {
	if !s.noSnapshots {
		gone := protocol.Encode(&message.Message{Subject: expired.Subject, Time: expired.ExpiresAt, Retained: true, Deleted: true}, protocol.Cursor{})
		out.BareMessage(s.id, protocol.Snapshot, &gone)
	}
}

// mentions is the subjects that a replay has sent, as a Bloom filter: now and then it
// claims one too many, which costs a needless retraction.
type mentions [4]uint64

var mentionSeed = maphash.MakeSeed()

func (m *mentions) add(name subject.Subject) {
	hash := maphash.Comparable(mentionSeed, name)
	for i := range m {
		m[i] |= 1 << (hash >> (6 * i) & 63)
	}
}

func (m *mentions) merge(other mentions) {
	for i := range m {
		m[i] |= other[i]
	}
}

func (m *mentions) has(name subject.Subject) bool {
	with := *m
	with.add(name)
	return with == *m
}

// expiredSweep forgets expired snapshots. It waits for history.max_age first: until
// then a replay may still send an older value, which the snapshot must retract.
type expiredSweep struct {
	gateway *Gateway
	after   subject.Subject // how far this pass has come; empty between passes
}

func (s *expiredSweep) chore() chore {
	return chore{"forget expired snapshots", min(max(s.gateway.config.History.MaxAge/4, sweepInterval), 10*time.Minute), s.gateway.whenCaughtUp(s.step)}
}

func (s *expiredSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := s.gateway
	state, policy := g.currentState(), g.policy.Load()
	if state.HistoryPaused() || !policy.Known() { // history may then be older than its age
		return false, nil
	}
	forget := entry.ForgetSnapshots{ExpiredBy: now - policy.MaxAge.Milliseconds()}
	g.walkSnapshots(subject.Set{"/**"}, s.after, func(v *snapshot.Version) bool {
		if message.Expired(v.ExpiresAt, forget.ExpiredBy) {
			forget.Subjects = append(forget.Subjects, v.Subject)
		}
		return len(forget.Subjects) < sweepStep
	})
	s.after = ""
	if more = len(forget.Subjects) == sweepStep; more {
		s.after = forget.Subjects[sweepStep-1]
	}
	if len(forget.Subjects) > 0 {
		_, err = g.commit(ctx, forget)
	}
	return more, err
}

// forgetSnapshots applies e. No subscription hears of it, since to readers these are gone already.
func (g *group) forgetSnapshots(e entry.ForgetSnapshots) {
	for _, name := range e.Subjects {
		if _, expiresAt, ok := g.snapshot(name); ok && message.Expired(expiresAt, e.ExpiredBy) {
			m := &message.Message{Subject: name, Time: expiresAt, Retained: true, Deleted: true}
			g.batch.SetSnapshot(m)
			g.items = append(g.items, &item{Version: snapshot.Version{Encoded: protocol.Encode(m, protocol.Cursor{})}, retained: true, quiet: true})
		}
	}
}
