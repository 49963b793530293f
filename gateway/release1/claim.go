package release1

import (
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// Add counts a matching message that has just been published.
func (c *Consumer) Add(m *message.Message) {
	if c.Unread == 0 {
		c.Cursor = m.Seq - 1
	}
	c.Unread++
	if m.ExpiresAt != 0 {
		c.FirstExpiry, c.LastExpiring = queue.Earliest(c.FirstExpiry, m.ExpiresAt), m.Seq
	}
}

// A Reader returns the first n messages that match past a seq, in order.
type Reader func(after uint64, n int) []Message

// Claim ends the waits that are over by now, and deals messages to the workers, one each
// in turn and the oldest first. Its work is bounded, so [Consumer.Due] and
// [Consumer.Offers] may ask for another claim at once.
func (c *Consumer) Claim(now int64, workers []entry.Worker, read Reader) []*Message {
	if len(workers) > 0 && c.Settings.Exclusive && c.Owner == 0 {
		c.Join(now, workers[0].ID)
	}
	workers = slices.DeleteFunc(slices.Clone(workers), func(w entry.Worker) bool { return c.Replaced(w.ID) })

	c.advance(now)
	c.readAhead(c.shortfall(now, workers), read)
	if done := c.advance(now); !done {
		return nil // some that seem ready may have expired
	}
	return c.deal(now, workers)
}

// Offers reports whether a claim by a worker with room could get anywhere.
func (c *Consumer) Offers() bool {
	return c.room() > 0 && (c.ready.Len() > 0 || c.readable() > 0)
}

// Due returns when the consumer needs a claim even if it has no worker, or zero.
func (c *Consumer) Due() (due int64) {
	if m, ok := c.alarms.Min(); ok {
		due = m.alarm
	}
	if c.readable() > 0 {
		due = queue.Earliest(due, c.FirstExpiry)
	}
	return due
}

// Held returns how many messages a worker has in flight.
func (c *Consumer) Held(worker uint64) int {
	return c.held[worker]
}

func (c *Consumer) room() int {
	return c.Settings.MaxInFlight - c.inFlight
}

func (c *Consumer) readable() int {
	return min(int(min(c.Unread, step)), maxOpen-len(c.open))
}

// shortfall returns how many more messages to open.
func (c *Consumer) shortfall(now int64, workers []entry.Worker) int {
	wanted := 0
	for _, w := range workers {
		wanted += max(0, w.Limit-c.held[w.ID])
	}
	wanted = min(wanted, c.room()) - c.ready.Len()
	if message.Expired(c.FirstExpiry, now) || wanted > 0 && c.Settings.Ordered { // any number of them may have to wait
		wanted = step
	}
	return min(wanted, c.readable())
}

func (c *Consumer) readAhead(n int, read Reader) {
	if n <= 0 {
		return
	}
	found := read(c.Cursor, n)
	for _, m := range found {
		c.Restore(m)
		c.changed[m.Seq] = struct{}{}
		c.Cursor = m.Seq
	}
	c.haveRead(n)
}

func (c *Consumer) haveRead(n int) {
	c.Unread -= uint64(n)
	if c.Unread == 0 || c.Cursor >= c.LastExpiring {
		c.FirstExpiry = 0
	}
}

// advance acts on the alarms that are due, and reports whether it got through them.
func (c *Consumer) advance(now int64) (done bool) {
	for left, before := step, c.Bytes; left > 0 && c.Bytes-before < stepBytes; left-- {
		m, ok := c.alarms.Min()
		switch {
		case !ok || m.alarm > now:
			return true
		case m.Worker != 0:
			c.lose(m, now, "no answer came within the acknowledgement timeout")
		case !c.giveUp(m, now):
			c.update(m, func() { m.Until = 0 })
		}
	}
	return false
}

func (c *Consumer) deal(now int64, workers []entry.Worker) (dealt []*Message) {
	var bytes int64
	for turn := 0; len(workers) > 0 && c.room() > 0 && len(dealt) < step && bytes < stepBytes; {
		seq, ok := c.ready.Min()
		if !ok {
			break
		}
		turn %= len(workers)
		w, m := workers[turn], c.open[seq]
		if c.held[w.ID] >= w.Limit {
			workers = slices.Delete(workers, turn, turn+1)
			continue
		}
		c.Deliveries++
		c.update(m, func() {
			m.Attempts++
			m.Worker, m.Receipt, m.Until = w.ID, c.Deliveries, now+c.Settings.AckTimeoutMS
		})
		dealt, bytes = append(dealt, m), bytes+m.Size
		turn++
	}
	return dealt
}
