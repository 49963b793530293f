package release1

import (
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
)

// A consumer's own store has a copy of each dead letter, and of each unsettled message
// that retention has taken from history. A message that finds it full is dropped, and counted.

// cost is what a copy counts for against max_bytes, with the record that goes with it.
func cost(size int64) int64 {
	const overhead = 128
	return size + overhead
}

func (c *Consumer) fits(size int64) bool {
	return c.Bytes+cost(size) <= c.Settings.MaxBytes
}

// Needs reports whether a matching message is unsettled, and only in history.
func (c *Consumer) Needs(seq uint64) bool {
	if m := c.open[seq]; m != nil {
		return !m.Copied
	}
	return c.Unread > 0 && seq > c.Cursor
}

// Keep makes room for a copy of a message that the consumer needs, and reports whether it
// could. The owner makes the copy. One in flight always has room, since its ack may publish.
func (c *Consumer) Keep(seq uint64, size int64) bool {
	m := c.open[seq]
	if !c.fits(size) && (m == nil || m.Worker == 0) {
		return false
	}
	c.Bytes += cost(size)
	if m != nil {
		c.update(m, func() { m.Copied = true })
	}
	return true
}

// Drop gives up a message that the consumer needs and cannot keep.
func (c *Consumer) Drop(seq uint64) {
	c.Dropped++
	if m := c.open[seq]; m != nil {
		c.discard(m)
	} else {
		c.haveRead(1)
	}
}

// discard ends m without a trace. The owner removes its copy, if it has one.
func (c *Consumer) discard(m *Message) {
	c.close(m)
	if m.Copied {
		c.Bytes -= cost(m.Size)
	}
	c.ended = append(c.ended, Ending{Message: *m})
}

// bury makes m a dead letter. The owner makes its copy, unless it has one.
func (c *Consumer) bury(m *Message, now int64, reason consume.Reason) {
	if !m.Copied {
		if !c.fits(m.Size) {
			c.Drop(m.Seq)
			return
		}
		c.Bytes += cost(m.Size)
	}
	c.close(m)
	c.DeadLetters++
	c.ended = append(c.ended, Ending{Message: *m, Reason: reason, Time: now})
}

// Redrive opens a dead letter again, with no attempts, and reports whether it did.
// One that has expired could only die again, and stays, as do all once enough are open.
func (c *Consumer) Redrive(now int64, letter *Ending) bool {
	if message.Expired(letter.ExpiresAt, now) || len(c.open) >= maxOpen {
		return false
	}
	m := letter.Message
	m.Copied, m.Redriven, m.Attempts, m.Error, m.Worker, m.Until = true, true, 0, "", 0, 0
	c.DeadLetters--
	c.Restore(m)
	c.changed[m.Seq] = struct{}{}
	return true
}

// Purge forgets a dead letter, which counts as acknowledged if a late ack is the cause.
// The owner removes it and its copy.
func (c *Consumer) Purge(letter *Ending, acked bool) {
	c.DeadLetters--
	c.Bytes -= cost(letter.Size)
	if acked {
		c.Acked++
	}
}
