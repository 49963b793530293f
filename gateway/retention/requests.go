package retention

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
)

// answerWindow is how long a request can be answered at least. After that it still can for as
// long as it may be sent to someone: from history, as a snapshot or by a consumer.
const answerWindow = 10 * time.Minute

// requestSweep forgets the requests that can no longer be answered. Its passes take at most a fiftieth of the time.
type requestSweep struct {
	node  *Node
	after entry.Request // how far this pass has come; zero between passes
	began int64
	due   int64
}

func (s *requestSweep) step(ctx context.Context, now int64) (more bool, err error) {
	n := s.node
	if now < s.due || n.Hub.State().Level < member.Shared {
		return false, nil
	}
	if s.after == (entry.Request{}) {
		s.began = now
	}
	requests, err := n.Store.Requests(s.after, sweepStep)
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
		open, err := n.answerable(r, now)
		if err != nil {
			return false, err
		}
		if !open {
			forget.Requests = append(forget.Requests, r)
		}
	}
	if len(forget.Requests) > 0 {
		_, err = n.commit(ctx, forget)
	}
	return more, err
}

func (n *Node) answerable(r entry.Request, now int64) (bool, error) {
	latest := n.Hub.Snapshot(r.Subject)
	if now < r.Time+answerWindow.Milliseconds() || latest != nil && latest.Seq == r.Seq && latest.Time == r.Time {
		return true, nil
	}
	retained := n.Hub.Snapshot(r.Subject.Retained())
	if retained != nil && retained.Time == r.Time {
		return true, nil
	}
	if r.Seq == 0 {
		return false, nil
	}
	kept := false
	err := n.Store.Messages([]uint64{r.Seq}, func(int, *message.Message) bool {
		kept = true
		return false
	})
	return kept, err
}
