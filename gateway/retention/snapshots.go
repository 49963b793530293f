package retention

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A snapshotPass walks over snapshots a step at a time.
type snapshotPass struct {
	after subject.Subject // how far this pass has come; empty between passes
}

// next returns up to sweepStep of the subjects whose snapshots pick accepts, and whether the pass goes on.
func (p *snapshotPass) next(hub *fanout.Hub, patterns subject.Set, pick func(*snapshot.Version) bool) (picked []subject.Subject, more bool) {
	hub.WalkSnapshots(patterns, p.after, func(m *snapshot.Version) bool {
		if pick(m) {
			picked = append(picked, m.Subject)
		}
		return len(picked) < sweepStep
	})
	if len(picked) < sweepStep {
		p.after = ""
		return picked, false
	}
	p.after = picked[sweepStep-1]
	return picked, true
}

// snapshotSweep enforces one snapshot_ttl of the rules, in passes over their subjects.
type snapshotSweep struct {
	sweepTerms
	ttl      time.Duration
	patterns subject.Set
	pass     snapshotPass
	oldest   int64 // no snapshot that a pass has left behind is older
}

func (s *snapshotSweep) step(ctx context.Context, now int64) (more bool, err error) {
	cutoff := now - s.ttl.Milliseconds()
	if s.pass.after == "" {
		if cutoff <= s.oldest {
			return false, nil
		}
		s.oldest = now
	}
	stale, more := s.pass.next(s.node.Hub, s.patterns, func(m *snapshot.Version) bool {
		if s.policy.For(m.Subject.Original()).SnapshotTTL != s.ttl || m.Time <= s.pause.Time {
			return false
		}
		if m.Time >= cutoff {
			s.oldest = min(s.oldest, m.Time)
		}
		return m.Time < cutoff
	})
	if len(stale) == 0 {
		return false, nil
	}
	expiry := entry.Publish{Time: now, Items: make([]entry.Item, len(stale))}
	for i, name := range stale {
		expiry.Items[i] = s.node.Deletion(name)
		expiry.Items[i].IfSnapshotBefore = cutoff
		if name.IsRetained() { // it has no history
			expiry.Items[i].Guaranteed = false
		}
	}
	_, err = s.propose(ctx, expiry)
	return more, err
}

// expiredSweep forgets the expired snapshots that [releaseSweep] has left as stubs. It waits for the age of their history
// first: until then a replay may still send an older value, which the snapshot must retract.
type expiredSweep struct {
	node *Node
	pass snapshotPass
}

func (s *expiredSweep) step(ctx context.Context, now int64) (more bool, err error) {
	state, policy := s.node.Hub.State(), s.node.Policy.Load()
	if state.HistoryPaused() || !policy.Known() { // history may then be older than its age
		return false, nil
	}
	byAge := map[time.Duration][]subject.Subject{}
	_, more = s.pass.next(s.node.Hub, subject.Set{"/**"}, func(m *snapshot.Version) bool {
		if !message.Expired(m.ExpiresAt, now) {
			return false
		}
		// A reader may hold a standard value for history.max_age, however short its tenant's history is.
		age := max(policy.MaxAge, policy.HistoryAge(m.Subject))
		old := message.Expired(m.ExpiresAt, now-age.Milliseconds())
		if old {
			byAge[age] = append(byAge[age], m.Subject)
		}
		return old
	})
	for age, names := range byAge {
		if _, err := s.node.commit(ctx, entry.ForgetSnapshots{Subjects: names, ExpiredBy: now - age.Milliseconds()}); err != nil {
			return false, err
		}
	}
	return more, nil
}
