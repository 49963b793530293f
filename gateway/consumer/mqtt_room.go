package consumer

import (
	"iter"

	"github.com/tidegate/tidegate/gateway/queue"
)

// admitLarge gives one message room of its own, if it alone takes most of max_bytes. So no single message ends an MQTT session.
func (c *consumer) admitLarge(size int64) {
	if cost := queue.Cost(size); cost > c.settings.MaxBytes/2 {
		c.grace = max(c.grace, cost)
	}
}

// Overflowed returns up to n that may be past their max_bytes. Which ones they are differs between nodes.
func (t *Table) Overflowed(n int) (ids []uint64) {
	for b := range t.overflows {
		if len(ids) == n {
			break
		}
		ids = append(ids, b.Owner)
	}
	return ids
}

// Over reports whether it is past its max_bytes.
func (q MQTTQueue) Over() bool {
	return q.c.backlog.Overflowed()
}

// FlyingBytes returns the cost of all that it has in flight.
func (q MQTTQueue) FlyingBytes() int64 {
	return q.c.flights.bytes
}

// HeldBytes returns one session's part of that.
func (q MQTTQueue) HeldBytes(session uint64) int64 {
	if h := q.c.flights.hands[session]; h != nil {
		return h.bytes
	}
	return 0
}

// A Hand is what one session has in flight.
type Hand struct {
	Session uint64
	Bytes   int64
	Since   uint64 // the number of its oldest delivery, which no other hand has
}

// Hands returns them all, in no order.
func (q MQTTQueue) Hands() (all []Hand) {
	for session, h := range q.c.flights.hands {
		all = append(all, Hand{session, h.bytes, h.first.Receipt})
	}
	return all
}

// Relieve takes a step to bring q within its max_bytes, by removing what has expired or been superseded. It reports
// whether that is hopeless. Each message that it removes is work, which it does not do for each session of a fleet.
func (q MQTTQueue) Relieve(now int64, budget *queue.Budget) (hopeless bool) {
	const few, lookAhead = 16, 8
	budget.Spend(lookAhead)
	q.c.table.change(q.c, now, func(u *update) {
		if !q.Over() {
			return
		}
		for _, e := range u.backlog.Peek(u.batch, 0, lookAhead) {
			u.admitLarge(e.Size)
		}
		excess := func() int64 { return u.backlog.Unread().Bytes + u.backlog.Delayed().Bytes - u.allowance() }
		if excess() <= 0 {
			return
		}
		hopeless = u.backlog.Crowd() > few || excess() > u.settings.MaxBytes && u.backlog.Unread().Count > uint64(entryBudget)
		if hopeless || u.busy() {
			return
		}
		u.advance()
		u.buryExpired()
		u.sift()
		budget.Spend(int(entryBudget - u.budget))
		// A pass that frees little would soon be followed by another.
		hopeless = u.budget > 0 && u.sifting == 0 && !u.busy() && excess() > -queue.Slack(u.settings.MaxBytes)
	})
	return hopeless
}

// Unneeded returns about how many bytes the next steps of tidying will let go of.
func (t *Table) Unneeded() int64 {
	return t.queues.Unneeded()
}

// MQTTShares divides the bytes that MQTT's consumers hold among them, so that a message which many wait for in one
// queue, or have in flight, counts once.
func (t *Table) MQTTShares() iter.Seq2[MQTTQueue, float64] {
	return func(yield func(MQTTQueue, float64) bool) {
		scale, holders := queue.Scale{}, map[uint64]int{}
		for _, c := range t.byName {
			if c.settings.ForMQTT() {
				scale.Add(&c.backlog)
				for seq := range c.flights.bySeq {
					holders[seq]++
				}
			}
		}
		for _, c := range t.byName {
			if !c.settings.ForMQTT() {
				continue
			}
			share := scale.Share(&c.backlog) + float64(c.bytes)
			for seq, f := range c.flights.bySeq {
				share -= float64(f.Size) * (1 - 1/float64(holders[seq]))
			}
			if share > 0 && !yield(MQTTQueue{c}, share) {
				return
			}
		}
	}
}
