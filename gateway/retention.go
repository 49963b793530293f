package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/subject"
)

// retention runs the sweeps that the policy in force calls for.
//
// Data may meet other settings than it was kept under: after a restore, and when the first
// upgraded node of a cluster runs alone. The sweeps then leave it alone, until an admin resumes
// them or they would remove none of it.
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
	if policy != r.terms.policy || state.Pause != r.terms.pause {
		r.terms = sweepTerms{gateway: g, policy: policy, pause: state.Pause, propose: g.commit}
		r.sweeps, r.reviewAt = r.terms.sweeps(), now
	}
	if state.Pause != (history.Pause{}) && state.Level >= member.Shared && now >= r.reviewAt {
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
	over, err := g.store.OverCount(r.terms.pause.Head, func(name subject.Subject) uint64 { return trial.policy.For(name).MaxMessages })
	if over {
		err = errWouldRemove
	}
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
		if r.terms.pause.ForPeer {
			g.log.Warn("retention is paused until a second node has joined, as this one cannot tell what the others would keep; " +
				"if there is no other, run `tidegate retention resume`")
			break
		}
		g.log.Warn("retention is paused, as it would remove data that was restored from a backup; " +
			"keep that data by raising history.max_age or the limit that it is past, or let it go with `tidegate retention resume`")
	}
	return nil
}

// ResumeRetention ends a pause. It checks no grant.
func (g *Gateway) ResumeRetention(ctx context.Context) error {
	_, err := g.commit(ctx, entry.ResumeRetention{})
	return err
}

// RetentionPaused reports whether retention leaves some data alone.
func (g *Gateway) RetentionPaused() bool {
	return g.currentState().Pause != history.Pause{}
}
