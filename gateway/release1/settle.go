package release1

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
)

// Open returns the message with the given seq if it has been read and not settled, or else nil.
func (c *Consumer) Open(seq uint64) *Message {
	return c.open[seq]
}

// Current reports whether the receipt is that of a delivery still in flight.
func (c *Consumer) Current(r consume.Receipt) bool {
	m := c.open[r.Seq]
	return m != nil && m.Worker != 0 && m.Receipt == r.Number
}

// Answer carries out a verdict, and reports whether it changed anything. An ack settles
// an open message whichever delivery it answers; the others need the current receipt.
func (c *Consumer) Answer(now int64, a consume.Answer) bool {
	m := c.open[a.Receipt.Seq]
	if m == nil || a.Verdict != consume.Ack && !c.Current(a.Receipt) {
		return false
	}
	switch a.Verdict {
	case consume.Ack:
		c.Acked++
		c.discard(m)
	case consume.Nack:
		c.fail(m, now, a.Error, max(a.DelayMS, c.backoff(m)))
		c.giveUp(m, now)
	case consume.Reject:
		m.Error = a.Error
		c.bury(m, now, consume.Rejected)
	case consume.Extend:
		c.update(m, func() { m.Until = now + c.Settings.AckTimeoutMS })
	case consume.Return:
		c.update(m, func() { m.Attempts-- })
		c.fail(m, now, cmp.Or(a.Error, m.Error), a.DelayMS)
	}
	return true
}

// Join gives an exclusive consumer to a worker. What the others hold is ready again at
// once: it was the connection that failed, not the message.
func (c *Consumer) Join(now int64, worker uint64) {
	c.Owner = worker
	for _, m := range c.inFlightWith(func(holder uint64) bool { return holder != worker }) {
		c.fail(m, now, "a newer worker took over", 0)
	}
}

// Replaced reports whether the consumer belongs to another worker.
func (c *Consumer) Replaced(worker uint64) bool {
	return c.Owner != 0 && c.Owner != worker
}

// Leave fails the deliveries of a worker that has gone or, given zero, of all workers.
func (c *Consumer) Leave(now int64, worker uint64) {
	if worker != 0 && c.held[worker] == 0 {
		return
	}
	for _, m := range c.inFlightWith(func(holder uint64) bool { return worker == 0 || holder == worker }) {
		c.lose(m, now, "the worker went away")
	}
}

func (c *Consumer) inFlightWith(wanted func(worker uint64) bool) (found []*Message) {
	if c.inFlight == 0 {
		return nil
	}
	c.alarms.Scan(func(m *Message) bool {
		if m.Worker != 0 && wanted(m.Worker) {
			found = append(found, m)
		}
		return true
	})
	slices.SortFunc(found, func(a, b *Message) int { return cmp.Compare(a.Seq, b.Seq) })
	return found
}

// lose ends a delivery that was never answered.
func (c *Consumer) lose(m *Message, now int64, cause string) {
	c.fail(m, now, cause, c.backoff(m))
}

// fail ends an attempt. The message is ready again after the delay. If it may not be
// tried again, its alarm is due at once, and the next claim buries it.
func (c *Consumer) fail(m *Message, now int64, cause string, delay int64) {
	c.update(m, func() {
		m.Error, m.Worker, m.Until = cause, 0, 0
		if delay > 0 {
			m.Until = now + delay
		}
	})
}

// giveUp buries a pending message that may not be tried again, and reports whether it did.
func (c *Consumer) giveUp(m *Message, now int64) bool {
	switch {
	case message.Expired(m.ExpiresAt, now):
		c.bury(m, now, consume.TooLate)
	case m.Attempts >= c.Settings.MaxAttempts:
		c.bury(m, now, consume.MaxAttempts)
	default:
		return false
	}
	return true
}

// backoff doubles with each attempt, up to its bound. Jitter then takes off up to a
// quarter, so that messages that failed together do not come back together.
func (c *Consumer) backoff(m *Message) int64 {
	const maxDoublings = 30 // takes a millisecond past any bound
	b := c.Settings.Backoff
	full := min(b.InitialMS<<min(m.Attempts-1, maxDoublings), b.MaxMS)

	const golden = 0x9e3779b97f4a7c15 // Fibonacci hashing spreads neighbours far apart
	jitter := int64((m.Receipt + c.ID<<32) * golden >> 48)
	return full - full*jitter>>18
}
