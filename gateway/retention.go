package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
)

// retention runs the sweeps that the policy in force calls for.
//
// A backup is older than the day of its restore, and may meet other settings. So the sweeps
// leave what was restored alone, until an admin resumes them or they would remove none of it.
type retention struct {
	gateway *Gateway
	terms   sweepTerms
	sweeps  []choreStep

	reviewAt, warnAt int64
}

func (r *retention) step(ctx context.Context, now int64) (more bool, err error) {
	g := r.gateway
	state, policy := g.currentState(), g.policy.Load()
	if !policy.Known() {
		return false, nil
	}
	if policy != r.terms.policy || state.Restored != r.terms.restored {
		r.terms = sweepTerms{gateway: g, policy: policy, restored: state.Restored, propose: g.commit}
		r.sweeps, r.reviewAt = r.terms.sweeps(), now
	}
	if state.Restored != (history.Restored{}) && state.Level >= member.Shared && now >= r.reviewAt {
		r.reviewAt = now + time.Minute.Milliseconds()
		return true, r.review(ctx, now)
	}
	for _, step := range r.sweeps {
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
func (r *retention) review(ctx context.Context, now int64) error {
	g := r.gateway
	trial := sweepTerms{gateway: g, policy: r.terms.policy, propose: func(context.Context, entry.Entry) (entry.Outcome, error) {
		return entry.Outcome{}, errWouldRemove
	}}
	var err error
	for _, step := range trial.sweeps() {
		for more := true; more && err == nil && ctx.Err() == nil; {
			more, err = step(ctx, now)
		}
	}
	switch {
	case err == nil && ctx.Err() == nil:
		return g.ResumeRetention(ctx)
	case !errors.Is(err, errWouldRemove):
		return err
	case now >= r.warnAt:
		r.warnAt = now + time.Hour.Milliseconds()
		g.log.Warn("retention is paused, as it would remove data that was restored from a backup; " +
			"keep that data by raising history.max_age or the limit that it is past, or let it go with `tidegate retention resume`")
	}
	return nil
}

// ResumeRetention lets retention remove what was restored from a backup. It checks no grant.
func (g *Gateway) ResumeRetention(ctx context.Context) error {
	_, err := g.commit(ctx, entry.ResumeRetention{})
	return err
}

// RetentionPaused reports whether retention leaves restored data alone.
func (g *Gateway) RetentionPaused() bool {
	return g.currentState().Restored != history.Restored{}
}
