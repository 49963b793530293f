package retention

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

func (n *Node) summary() (s consumer.Summary) {
	n.Consumers(func(consumers consumer.Engine) { s = consumers.Summary() })
	return s
}

// forgetReports enforces history.report_age and history.report_bytes.
func (n *Node) forgetReports(ctx context.Context, now int64) (more bool, err error) {
	policy, state := n.Policy.Load(), n.Hub.State()
	e := entry.ForgetReports{Before: now - policy.ReportAge.Milliseconds(), MaxBytes: policy.ReportBytes}
	if state.HistoryPaused() {
		e.Before = 0
	}
	if reports := n.summary().Reports; !reports.Due(e.Before, e.MaxBytes) {
		return false, nil
	}
	_, err = n.commit(ctx, e)
	return err == nil, err
}

// supersededSweep removes the marks that cancel no message which is still stored, or has a report.
// It takes at most a fiftieth of the time.
type supersededSweep struct {
	node *Node
	due  int64
}

func (s *supersededSweep) step(ctx context.Context, now int64) (more bool, err error) {
	if now < s.due {
		return false, nil
	}
	err = s.node.forgetSuperseded(ctx)
	s.due = now + 50*(clock.Millis()-now)
	return false, err
}

func (n *Node) forgetSuperseded(ctx context.Context) (err error) {
	state, policy := n.Hub.State(), n.Policy.Load()
	floor := state.Floor
	if policy.LongestAge > policy.MaxAge { // one tenant may hold the floor down for months
		floor = state.Head
	}
	var unneeded map[subject.Pattern]uint64
	n.Consumers(func(consumers consumer.Engine) {
		unneeded = consumers.Marks().Through(min(floor, consumers.Summary().Reports.Floor))
	})
	var index subject.Index[subject.Pattern]
	var last uint64
	for p, seq := range unneeded {
		index.Add(p, p)
		last = max(last, seq)
	}
	var matched []subject.Pattern
	for after := uint64(0); after < last && len(unneeded) > 0 && err == nil; {
		after, err = n.Store.Scan(after, last, func(m *message.Message) bool {
			matched = index.Match(matched[:0], m.Subject)
			for _, p := range matched {
				if m.Seq < unneeded[p] {
					delete(unneeded, p)
				}
			}
			return true
		})
		err = cmp.Or(err, ctx.Err())
	}
	for patterns := range slices.Chunk(slices.Collect(maps.Keys(unneeded)), sweepStep/4) {
		e := entry.ForgetSuperseded{Through: map[subject.Pattern]uint64{}}
		for _, p := range patterns {
			e.Through[p] = unneeded[p]
		}
		if err == nil {
			_, err = n.commit(ctx, e)
		}
	}
	return err
}
