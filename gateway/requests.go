package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// answerWindow is how long a request can be answered at least. After that it still can for as
// long as it may be sent to someone: from history, as a snapshot or from a consumer's copy.
const answerWindow = 10 * time.Minute

// mayPublish returns an error unless the caller's grant covers a subject, or that is the
// reply_to of a request which the caller may receive.
func (g *Gateway) mayPublish(ctx context.Context, caller *grant.Caller, name subject.Subject) error {
	refusal := caller.MayPublish(name)
	if refusal == nil || caller.Anonymous() || !grant.InInbox(name) {
		return refusal
	}
	if asked, err := g.store.Asked(name, g.receivable(caller)); asked || err != nil {
		return err
	}
	// The request may have reached the caller through a node that is further ahead.
	if err := g.Sync(ctx); err != nil {
		return err
	}
	if asked, err := g.store.Asked(name, g.receivable(caller)); asked || err != nil {
		return err
	}
	return protocol.Errorf(protocol.Forbidden,
		"%q is not the reply_to of a request that this token may subscribe to or consume; answer such a request, or cover the inbox in permissions.publish", name)
}

// receivable returns patterns for all that can be sent to a caller who has a token and is no admin.
func (g *Gateway) receivable(caller *grant.Caller) []subject.Pattern {
	patterns := slices.DeleteFunc(slices.Clone(caller.Grant.Subscribe), func(p subject.Pattern) bool { return grant.InInbox(subject.Subject(p)) })
	for _, name := range caller.Grant.Consume {
		if id, c := g.dispatcher.find(name); id != 0 {
			patterns = append(patterns, c.Patterns()...)
		}
	}
	return append(patterns, subject.Pattern(caller.Inbox()+"/**"))
}

// requestSweep forgets the requests that can no longer be answered. Its passes take at most a fiftieth of the time.
type requestSweep struct {
	gateway *Gateway
	after   entry.Request // how far this pass has come; zero between passes
	began   int64
	due     int64
}

func (s *requestSweep) step(ctx context.Context, now int64) (more bool, err error) {
	g := s.gateway
	if now < s.due || g.currentState().Level < member.Shared {
		return false, nil
	}
	if s.after == (entry.Request{}) {
		s.began = now
	}
	requests, err := g.store.Requests(s.after, sweepStep)
	if err != nil {
		return false, err
	}
	more = len(requests) == sweepStep
	if more {
		s.after = requests[sweepStep-1]
	} else {
		s.after, s.due = entry.Request{}, s.began+50*(clock.Millis()-s.began)
	}

	var forget entry.ForgetRequests
	for _, r := range requests {
		open, err := g.answerable(r, now)
		if err != nil {
			return false, err
		}
		if !open {
			forget.Requests = append(forget.Requests, r)
		}
	}
	if len(forget.Requests) > 0 {
		_, err = g.commit(ctx, forget)
	}
	return more, err
}

func (g *Gateway) answerable(r entry.Request, now int64) (bool, error) {
	g.mu.RLock()
	floor, latest := g.state.Floor, g.snapshots.Get(r.Subject)
	g.mu.RUnlock()
	if now < r.Time+answerWindow.Milliseconds() || r.Seq > floor || latest != nil && latest.Seq == r.Seq && latest.Time == r.Time {
		return true, nil
	}
	if r.Seq == 0 {
		return false, nil
	}
	for _, id := range g.dispatcher.withCopiesOf(r.Subject) {
		if copied, err := g.store.HasCopy(id, r.Seq); copied || err != nil {
			return copied, err
		}
	}
	return false, nil
}
