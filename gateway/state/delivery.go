package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// A Delivery is a message that has been dealt to a worker.
type Delivery struct {
	Worker  uint64
	Attempt uint64
	Receipt consume.Receipt
	Message message.Message
}

var errStrangeReceipt = fault.Errorf(fault.NotFound, "this store did not issue the receipt, and may have been restored since; drop it, and wait for the message to come again")

func (g *group) claim(e entry.Claim, local bool) error {
	if g.batch.CopyBudgetSpent() {
		return nil // it could make dead letters; its node proposes it again
	}
	return g.change(e.Consumer, func(c *consumer.Consumer) {
		dealt := c.Claim(e.Time, e.Workers, func(after uint64, n int) []consumer.Message { return g.unread(c, after, n) })
		if !local {
			return
		}
		for _, m := range dealt {
			d := Delivery{Worker: m.Worker, Attempt: m.Attempts, Receipt: consume.Receipt{Consumer: c.ID, Epoch: m.Epoch, Seq: m.Seq, Number: m.Receipt}}
			g.batch.Message(c.ID, m.Seq, m.Copied, func(m *message.Message) {
				d.Message = *m
				d.Message.Data = bytes.Clone(m.Data)
			})
			g.commit.Deliveries = append(g.commit.Deliveries, d)
		}
	})
}

// unread is a [consumer.Reader], over history and the consumer's copies together.
func (g *group) unread(c *consumer.Consumer, after uint64, n int) []consumer.Message {
	state, found := g.batch.State(), make([]consumer.Message, 0, n)
	take := func(copied bool) func(*message.Message) bool {
		end := len(found) + n
		return func(m *message.Message) bool {
			found = append(found, consumer.Message{
				Seq: m.Seq, Epoch: state.EpochOf(m.Seq), Subject: m.Subject, Size: m.Size(), ExpiresAt: m.ExpiresAt, Copied: copied,
			})
			return len(found) < end
		}
	}
	through := state.Head
	if c.Bytes > 0 {
		g.batch.ReadCopies(c.ID, after, take(true))
		if len(found) == n {
			through = found[n-1].Seq
		}
	}
	g.batch.Read(history.Range{Patterns: c.Settings.Patterns(), After: after, Through: through}, take(false))
	slices.SortStableFunc(found, func(a, b consumer.Message) int { return cmp.Compare(a.Seq, b.Seq) })
	found = slices.CompactFunc(found, func(a, b consumer.Message) bool { return a.Seq == b.Seq }) // keeps the copy
	return found[:min(n, len(found))]
}

func (g *group) settle(e entry.Settle) (outcome entry.Outcome) {
	r := e.Receipt
	c := g.consumers.byID[r.Consumer]
	if c == nil {
		return entry.Outcome{Err: ErrConsumerGone}
	}
	m := c.Open(r.Seq)
	var letter *consumer.Ending
	if m == nil && e.Verdict == consume.Ack { // the first ack wins, even over a dead letter
		letter = g.deadLetter(c, r.Seq)
		if letter != nil {
			m = &letter.Message
		}
	}
	switch {
	case m != nil && (m.Epoch != r.Epoch || m.Receipt == 0), m == nil && !g.batch.State().Knows(r.Epoch, r.Seq):
		return entry.Outcome{Err: errStrangeReceipt}
	case m == nil && c.Needs(r.Seq): // a restored store has forgotten the delivery
		return entry.Outcome{Err: errStrangeReceipt}
	case m == nil:
		return outcome
	}
	keys, err := g.judgePublish(e.Publish)
	if err != nil {
		return entry.Outcome{Err: err}
	}
	outcome.Err = g.change(c.ID, func(c *consumer.Consumer) {
		if letter != nil {
			g.purge(c, letter, true)
		}
		if letter != nil || c.Answer(e.Time, e.Answer) {
			outcome.Changed = 1
		}
	})
	if len(e.Publish.Items) > 0 {
		outcome.Results = g.publishJudged(e.Publish, keys)
	}
	return outcome
}
