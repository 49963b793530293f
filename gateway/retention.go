package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// Nothing expires by itself. Sweeps look at this node's clock and settings, and propose
// entries with explicit bounds, each small enough not to hold up the publishes beside it.
const (
	sweepInterval = 200 * time.Millisecond
	sweepStep     = 2048 // messages, subjects or keys in one entry
)

// floorSweep enforces history.max_age and history.max_bytes.
type floorSweep struct {
	gateway *Gateway
	due     int64 // nothing is too old before this time
}

func (f *floorSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := f.gateway
	state := g.currentState()
	maxAge := g.config.History.MaxAge.Milliseconds()
	excess := state.Bytes - int64(g.config.History.MaxBytes)
	if state.Floor == state.Head || excess <= 0 && now < f.due {
		return false, nil
	}

	// Marks age too, or those of subjects that have nothing else left would stay for ever.
	marked, oldest := g.store.MarksBefore(now-maxAge, sweepStep)
	through, taken, kept := state.Floor, 0, false
	reached, err := g.store.Scan(state.Floor, state.Head, func(m *message.Message) bool {
		if kept = excess <= 0 && m.Time >= now-maxAge; kept {
			oldest = min(oldest, m.Time)
			return false
		}
		through, excess = m.Seq, excess-m.Size()
		taken++
		return taken < sweepStep
	})
	if err != nil {
		return false, err
	}
	if kept {
		reached--
	}
	if through = max(through, min(marked, reached)); through == state.Floor {
		f.due = min(oldest, now) + maxAge
		return false, nil
	}
	_, err = g.commit(ctx, entry.Trim{Through: through})
	return true, err
}

// ageSweep enforces the max_age of one rule. It passes each message once, as it comes of age.
type ageSweep struct {
	gateway *Gateway
	rule    config.Rule
	passed  uint64
	due     int64
}

func (a *ageSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := a.gateway
	state := g.currentState()
	if a.passed = max(a.passed, state.Floor); a.passed == state.Head || now < a.due {
		return false, nil
	}

	maxAge := a.rule.MaxAge.Milliseconds()
	trim := entry.TrimSubjects{Through: make(map[subject.Subject]uint64)}
	taken, kept := 0, false
	reached, err := g.store.Scan(a.passed, state.Head, func(m *message.Message) bool {
		if kept = m.Time >= now-maxAge; kept {
			a.due = min(m.Time, now) + maxAge
			return false
		}
		if g.governs(a.rule, m.Subject) {
			trim.Through[m.Subject] = m.Seq
			taken++
		}
		return taken < sweepStep
	})
	var outcome entry.Outcome
	if err == nil && taken > 0 {
		outcome, err = g.commit(ctx, trim)
	}
	if err != nil || outcome.Unfinished {
		a.due = 0
		return outcome.Unfinished, err
	}
	if a.passed = reached; kept {
		a.passed--
	}
	return !kept, nil
}

// governs reports whether rule is the first to match name.
func (g *Gateway) governs(rule config.Rule, name subject.Subject) bool {
	return g.config.Subjects.For(name) == rule
}

// snapshotSweep enforces the snapshot_ttl of one rule, in passes over its subjects.
type snapshotSweep struct {
	gateway *Gateway
	rule    config.Rule
	after   subject.Subject // how far this pass has come; empty between passes
	oldest  int64           // no snapshot that a pass has left behind is older
}

func (s *snapshotSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := s.gateway
	cutoff := now - s.rule.SnapshotTTL.Milliseconds()
	if s.after == "" {
		if cutoff <= s.oldest {
			return false, nil
		}
		s.oldest = now
	}

	expiry := entry.Publish{Time: now}
	g.walkSnapshots(subject.Set{s.rule.Match}, s.after, func(v *snapshot.Version) bool {
		switch {
		case !g.governs(s.rule, v.Subject):
		case v.Time >= cutoff:
			s.oldest = min(s.oldest, v.Time)
		default:
			item := g.item(v.Subject, &protocol.Draft{Deleted: true})
			item.IfSnapshotBefore = cutoff
			expiry.Items = append(expiry.Items, item)
		}
		return len(expiry.Items) < sweepStep
	})
	s.after = ""
	if more = len(expiry.Items) == sweepStep; more {
		s.after = expiry.Items[sweepStep-1].Message.Subject
	}
	if len(expiry.Items) > 0 {
		_, err = g.commit(ctx, expiry)
	}
	return more, err
}
