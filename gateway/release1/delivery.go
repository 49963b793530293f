package release1

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

func (g *Engine) claim(e entry.Claim, local bool) error {
	if g.batch.Release1.CopyBudgetSpent() {
		return nil // it could make dead letters; its node proposes it again
	}
	return g.change(e.Consumer, func(c *Consumer) {
		dealt := c.Claim(e.Time, e.Workers, func(after uint64, n int) []Message { return g.unread(c, after, n) })
		if !local {
			return
		}
		for _, m := range dealt {
			d := consumer.Delivery{Worker: m.Worker, Attempt: m.Attempts, Receipt: consume.Receipt{Consumer: c.ID, Epoch: m.Epoch, Seq: m.Seq, Number: m.Receipt}}
			g.batch.Release1.Message(c.ID, m.Seq, m.Copied, func(m *message.Message) {
				d.Message = new(*m)
				d.Message.Data = bytes.Clone(m.Data)
			})
			g.changes.Deliveries = append(g.changes.Deliveries, d)
		}
	})
}

// unread is a [Reader], over history and the consumer's copies together.
func (g *Engine) unread(c *Consumer, after uint64, n int) []Message {
	state, found := g.batch.State(), make([]Message, 0, n)
	take := func(copied bool) func(*message.Message) bool {
		end := len(found) + n
		return func(m *message.Message) bool {
			found = append(found, Message{
				Seq: m.Seq, Epoch: state.EpochOf(m.Seq), Subject: m.Subject, Size: m.Size(), ExpiresAt: m.ExpiresAt, Copied: copied,
			})
			return len(found) < end
		}
	}
	through := state.Head
	if c.Bytes > 0 {
		g.batch.Release1.ReadCopies(c.ID, after, take(true))
		if len(found) == n {
			through = found[n-1].Seq
		}
	}
	g.batch.Read(history.Range{Patterns: c.Settings.Patterns(), After: after, Through: through}, take(false))
	slices.SortStableFunc(found, func(a, b Message) int { return cmp.Compare(a.Seq, b.Seq) })
	found = slices.CompactFunc(found, func(a, b Message) bool { return a.Seq == b.Seq }) // keeps the copy
	return found[:min(n, len(found))]
}

// Settle implements [consumer.Engine].
func (g *Engine) Settle(e entry.Settle, allow func() error) (outcome entry.Outcome) {
	r := e.Receipt
	c := g.byID[r.Consumer]
	if c == nil {
		return entry.Outcome{Err: consumer.ErrGone}
	}
	m := c.Open(r.Seq)
	var letter *Ending
	if m == nil && e.Verdict == consume.Ack { // the first ack wins, even over a dead letter
		letter = g.deadLetter(c, r.Seq)
		if letter != nil {
			m = &letter.Message
		}
	}
	switch {
	case m != nil && (m.Epoch != r.Epoch || m.Receipt == 0), m == nil && !g.batch.State().Knows(r.Epoch, r.Seq):
		return entry.Outcome{Err: consumer.ErrStrangeReceipt}
	case m == nil && c.Needs(r.Seq): // a restored store has forgotten the delivery
		return entry.Outcome{Err: consumer.ErrStrangeReceipt}
	case m == nil:
		return outcome
	}
	if allow != nil {
		if err := allow(); err != nil {
			return entry.Outcome{Err: err}
		}
	}
	outcome.Err = g.change(c.ID, func(c *Consumer) {
		if letter != nil {
			g.purge(c, letter, true)
		}
		if letter != nil || c.Answer(e.Time, e.Answer) {
			outcome.Changed = 1
		}
	})
	return outcome
}
