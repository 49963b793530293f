package consumer

import (
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A consumer's own store has a copy of each dead letter, and of each unsettled message
// that retention has taken from history. A message that finds it full is dropped, and counted.

// cost is what a copy counts for against max_bytes, with the record that goes with it.
func cost(size int64) int64 {
	const overhead = 128
	return size + overhead
}

func (c *Consumer) reserve(size int64) bool {
	if c.Bytes+cost(size) > c.Settings.MaxBytes {
		c.Dropped++
		return false
	}
	c.Bytes += cost(size)
	return true
}

// Needs reports whether a matching message is unsettled, and only in history.
func (c *Consumer) Needs(seq uint64) bool {
	if m := c.open[seq]; m != nil {
		return !m.Copied
	}
	return c.Unread > 0 && seq > c.Cursor
}

// Rescue is told that a message that the consumer needs is about to be trimmed.
// It reports whether the owner must make a copy.
func (c *Consumer) Rescue(seq uint64, size int64) (keep bool) {
	m, keep := c.open[seq], c.reserve(size)
	switch {
	case m != nil && keep:
		c.update(m, func() { m.Copied = true })
	case m != nil:
		c.discard(m)
	case !keep:
		if c.Unread--; c.Unread == 0 {
			c.FirstExpiry = 0
		}
	}
	return keep
}

// discard ends m without a trace. The owner removes its copy, if it has one.
func (c *Consumer) discard(m *Message) {
	if c.close(m); m.Copied {
		c.Bytes -= cost(m.Size)
	}
	c.ended = append(c.ended, Ending{Message: *m})
}

// bury makes m a dead letter. The owner makes its copy, unless it has one.
func (c *Consumer) bury(m *Message, now int64, reason protocol.Reason) {
	if !m.Copied && !c.reserve(m.Size) {
		c.discard(m)
		return
	}
	c.close(m)
	c.DeadLetters++
	c.ended = append(c.ended, Ending{Message: *m, Reason: reason, Time: now})
}

// Redrive opens a dead letter again, with no attempts, and reports whether it did.
// One that has expired could only die again, and stays.
func (c *Consumer) Redrive(now int64, letter *Ending) bool {
	if message.Expired(letter.ExpiresAt, now) {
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
