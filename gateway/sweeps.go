package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// Nothing expires by itself. Sweeps look at the clock and the policy, and propose entries
// with explicit bounds, each small enough not to hold up the publishes beside it.
const (
	sweepInterval = 200 * time.Millisecond
	sweepStep     = 2048 // messages, subjects or keys in one entry
)

// sweepTerms are what a set of sweeps goes by. When they change, the sweeps start over.
type sweepTerms struct {
	gateway *Gateway
	policy  *policy.InForce
	pause   history.Pause
	propose func(context.Context, entry.Entry) (entry.Outcome, error)
}

func (t sweepTerms) sweeps() []choreStep {
	steps := []choreStep{(&floorSweep{sweepTerms: t}).step}
	for _, age := range t.policy.Ages() {
		steps = append(steps, (&ageSweep{sweepTerms: t, age: age}).step)
	}
	for ttl, patterns := range t.policy.SnapshotTTLs() {
		steps = append(steps, (&snapshotSweep{sweepTerms: t, ttl: ttl, patterns: patterns}).step)
	}
	return steps
}

// floorSweep enforces history.max_age and history.max_bytes.
type floorSweep struct {
	sweepTerms
	due int64 // nothing is too old before this time
}

func (f *floorSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := f.gateway
	state := g.currentState()
	maxAge := f.policy.MaxAge.Milliseconds()
	cutoff, excess := now-maxAge, state.Bytes-f.policy.MaxBytes
	paused := state.Floor < f.pause.Head
	if paused { // the oldest go first, so nothing ages, and only what has been published since counts against the size
		cutoff, excess = 0, excess-f.pause.Bytes
	}
	if state.Floor == state.Head || excess <= 0 && (paused || now < f.due) {
		return false, nil
	}

	// Marks age too, or those of subjects that have nothing else left would stay for ever.
	marked, oldest := g.store.MarksBefore(cutoff, sweepStep)
	through, taken, kept := state.Floor, 0, false
	reached, err := g.store.Scan(state.Floor, state.Head, func(m *message.Message) bool {
		if kept = excess <= 0 && m.Time >= cutoff; kept {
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
	_, err = f.propose(ctx, entry.Trim{Through: through})
	return true, err
}

// ageSweep enforces one max_age of the rules. It passes each message once, as it comes of age.
type ageSweep struct {
	sweepTerms
	age    time.Duration
	passed uint64
	due    int64
}

func (a *ageSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := a.gateway
	state := g.currentState()
	a.passed = max(a.passed, state.Floor)
	if a.passed == state.Head || now < a.due || state.Floor < a.pause.Head {
		return false, nil
	}

	maxAge := a.age.Milliseconds()
	trim := entry.TrimSubjects{Through: make(map[subject.Subject]uint64)}
	taken, kept := 0, false
	reached, err := g.store.Scan(a.passed, state.Head, func(m *message.Message) bool {
		if kept = m.Time >= now-maxAge; kept {
			a.due = min(m.Time, now) + maxAge
			return false
		}
		if a.policy.For(m.Subject).MaxAge == a.age {
			trim.Through[m.Subject] = m.Seq
			taken++
		}
		return taken < sweepStep
	})
	var outcome entry.Outcome
	if err == nil && taken > 0 {
		outcome, err = a.propose(ctx, trim)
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

// snapshotSweep enforces one snapshot_ttl of the rules, in passes over their subjects.
type snapshotSweep struct {
	sweepTerms
	ttl      time.Duration
	patterns subject.Set
	after    subject.Subject // how far this pass has come; empty between passes
	oldest   int64           // no snapshot that a pass has left behind is older
}

func (s *snapshotSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := s.gateway
	cutoff := now - s.ttl.Milliseconds()
	if s.after == "" {
		if cutoff <= s.oldest {
			return false, nil
		}
		s.oldest = now
	}

	expiry := entry.Publish{Time: now}
	g.walkSnapshots(s.patterns, s.after, func(v *snapshot.Version) bool {
		switch {
		case s.policy.For(v.Subject).SnapshotTTL != s.ttl, v.Time <= s.pause.Time:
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
		_, err = s.propose(ctx, expiry)
	}
	return more, err
}
