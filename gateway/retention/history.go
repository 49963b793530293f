package retention

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// sweepTerms are what a set of sweeps goes by. When they change, the sweeps start over.
type sweepTerms struct {
	node    *Node
	policy  *policy.InForce
	pause   history.Pause
	propose func(context.Context, entry.Entry) (entry.Outcome, error)
}

// withTenants runs f between two batches, and reports whether it did. It does not if a reload has
// changed the policy since this step began, as a tenant's ID may now be another's, or half counted.
func (t sweepTerms) withTenants(f func()) (current bool) {
	t.node.between(func() {
		current = t.node.Policy.Load() == t.policy && t.node.Tenants.Counted()
		if current {
			f()
		}
	})
	return current
}

func (t sweepTerms) sweeps() []task.Step {
	steps := []task.Step{(&floorSweep{sweepTerms: t}).step, (&budgetSweep{sweepTerms: t}).step, (&sizeSweep{sweepTerms: t}).step}
	for _, age := range t.policy.Ages() {
		steps = append(steps, (&ageSweep{sweepTerms: t, age: age}).step)
	}
	for ttl, patterns := range t.policy.SnapshotTTLs() {
		steps = append(steps, (&snapshotSweep{sweepTerms: t, ttl: ttl, patterns: patterns}).step)
	}
	return steps
}

// floorSweep enforces the longest age, and history.max_bytes where [sizeSweep] may not.
type floorSweep struct {
	sweepTerms
	due int64 // nothing is too old before this time
}

func (f *floorSweep) step(ctx context.Context, now int64) (more bool, err error) {
	n := f.node
	state := n.Hub.State()
	maxAge := f.policy.LongestAge.Milliseconds()
	cutoff, excess := now-maxAge, state.Bytes-f.policy.MaxBytes
	if !f.oldestFirst(&state) {
		excess = 0
	}
	paused := state.Floor < f.pause.Head
	if paused { // the oldest go first, so nothing ages, and only what has been published since counts against the size
		cutoff, excess = 0, excess-f.pause.Bytes
	}
	if state.Floor == state.Head || excess <= 0 && (paused || now < f.due) {
		return false, nil
	}

	// Marks age too, or those of subjects that have nothing else left would stay for ever.
	marked, oldest := n.Store.MarksBefore(cutoff, sweepStep)
	through, taken, kept := state.Floor, 0, false
	reached, err := n.Store.Scan(state.Floor, state.Head, func(m *message.Message) bool {
		kept = excess <= 0 && m.Time >= cutoff
		if kept {
			oldest = min(oldest, m.Time)
			return false
		}
		if through = m.Seq; !n.Store.Trimmed(m) {
			excess -= m.Size()
		}
		taken++
		return taken < sweepStep
	})
	if err != nil {
		return false, err
	}
	if n.Store.Gap(nil, state.Floor, state.Trims) { // another node's trim has taken some of the excess meanwhile
		return false, nil
	}
	if kept {
		reached--
	}
	through = max(through, min(marked, reached))
	if through == state.Floor {
		f.due = min(oldest, now) + maxAge
		return false, nil
	}
	_, err = f.propose(ctx, entry.Trim{Through: through})
	return true, err
}

// ageSweep enforces one of the shorter ages. It passes each message once, as it comes of age.
type ageSweep struct {
	sweepTerms
	age    time.Duration
	passed uint64
	due    int64
}

func (a *ageSweep) step(ctx context.Context, now int64) (more bool, err error) {
	n := a.node
	state := n.Hub.State()
	a.passed = max(a.passed, state.Floor)
	if a.passed == state.Head || now < a.due || state.Floor < a.pause.Head {
		return false, nil
	}

	maxAge := a.age.Milliseconds()
	trim := entry.TrimSubjects{Through: make(map[subject.Subject]uint64)}
	taken, kept := 0, false
	reached, err := n.Store.Scan(a.passed, state.Head, func(m *message.Message) bool {
		kept = m.Time >= now-maxAge
		if kept {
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
	a.passed = reached
	if kept {
		a.passed--
	}
	return !kept, nil
}
