package retention

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/subject"
)

// An enforcer runs the sweeps that the policy in force calls for.
//
// Data may meet other settings than it was kept under: after a restore, and when the first
// upgraded node of a cluster runs alone. The sweeps then leave it alone, until an admin resumes
// them or they would remove none of it.
type enforcer struct {
	node   *Node
	terms  sweepTerms
	sweeps []task.Step

	reviewAt, warnAt int64
}

func (e *enforcer) step(ctx context.Context, now int64) (more bool, err error) {
	n := e.node
	policy, counted := n.Policy.Load(), false
	n.between(func() { counted, err = n.Tenants.Counted(), n.Tenants.Count() })
	if !counted {
		return true, err
	}
	state := n.Hub.State()
	if !policy.Known() {
		return false, nil
	}
	if policy != e.terms.policy || state.Pause != e.terms.pause {
		e.terms = sweepTerms{node: n, policy: policy, pause: state.Pause, propose: n.commit}
		e.sweeps, e.reviewAt = e.terms.sweeps(), now
	}
	if state.Pause != (history.Pause{}) && state.Level >= member.Shared && now >= e.reviewAt {
		e.reviewAt = now + time.Minute.Milliseconds()
		return true, e.review(ctx, now)
	}
	for _, step := range e.sweeps {
		unfinished, err := step(ctx, now)
		if err != nil {
			return false, err
		}
		more = more || unfinished
	}
	return more, nil
}

var errWouldRemove = errors.New("a sweep would remove something")

// review resumes retention if that removes nothing, and otherwise reminds the operator.
func (e *enforcer) review(ctx context.Context, now int64) error {
	n := e.node
	trial := sweepTerms{node: n, policy: e.terms.policy, propose: func(_ context.Context, proposed entry.Entry) (entry.Outcome, error) {
		if trimsOnlyWatchers(proposed) {
			return entry.Outcome{}, nil
		}
		return entry.Outcome{}, errWouldRemove
	}}
	over, err := n.Store.OverCount(e.terms.pause.Head, func(name subject.Subject) uint64 { return trial.policy.For(name).MaxMessages })
	if over {
		err = errWouldRemove
	}
	for _, step := range trial.sweeps() {
		for more := true; more && err == nil && ctx.Err() == nil; {
			more, err = step(ctx, now)
		}
	}
	switch {
	case err == nil && !trial.withTenants(func() {}): // a reload has spoilt the trial
		e.reviewAt = now
		return nil
	case err == nil && ctx.Err() == nil:
		_, err = n.commit(ctx, entry.ResumeRetention{})
		return err
	case !errors.Is(err, errWouldRemove):
		return err
	case now >= e.warnAt:
		e.warnAt = now + time.Hour.Milliseconds()
		if e.terms.pause.ForPeer {
			n.Log.Warn("retention is paused until a second node has joined, as this one cannot tell what the others would keep; " +
				"if there is no other, run `tidegate retention resume`")
			break
		}
		n.Log.Warn("retention is paused, as it would remove data that was restored from a backup; " +
			"keep that data by raising history.max_age or the limit that it is past, or let it go with `tidegate retention resume`")
	}
	return nil
}

// trimsOnlyWatchers reports whether e removes nothing but past counts of watchers. Any backup has some that are too old, and nobody wants them.
func trimsOnlyWatchers(e entry.Entry) bool {
	trim, ok := e.(entry.TrimSubjects)
	for name := range trim.Through {
		ok = ok && name.ShowsWatchers()
	}
	return ok
}
