package consumer

import (
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A consumer implements [View].

func (c *consumer) Definition() *consume.Settings { return c.settings }
func (c *consumer) Held(worker uint64) int        { return c.flights.held(worker) }
func (c *consumer) Refusals() uint64              { return uint64(c.refusals) }
func (c *consumer) Queues(ids []uint64) []uint64  { return c.backlog.Queues(ids) }

func (c *consumer) Replaced(worker uint64) bool {
	return c.owner != 0 && c.owner != worker
}

func (c *consumer) Current(r consume.Receipt) bool {
	f := c.flights.bySeq[r.Seq]
	return f != nil && f.Receipt == r.Number
}

func (c *consumer) Counts() consume.Counts {
	unread, delayed := c.backlog.Unread(), c.backlog.Delayed()
	missed, _ := c.backlog.Missed()
	return consume.Counts{
		Pending: unread.Count + delayed.Count + c.opened.all.count, Delayed: delayed.Count, InFlight: uint64(len(c.flights.bySeq)),
		DeadLetters: c.dead.count, Acked: c.acked, Dropped: c.dropped + missed, Cancelled: c.cancelled,
		Bytes: c.bytes + unread.Bytes + delayed.Bytes,
	}
}

func (c *consumer) Due() int64 {
	if c.busy() || !c.caughtUp() || c.overfull() {
		return queue.AtOnce
	}
	return queue.Earliest(c.flights.due, c.opened.alarm)
}

func (c *consumer) Serves(worker uint64) bool {
	next, _ := c.upNext()
	return !c.Replaced(worker) && (c.told < c.dropped || next != notReady && c.flights.accepts(worker, next.suspect()))
}

func (c *consumer) Urgent() bool {
	next, _ := c.upNext()
	return next <= classOf(message.HighRank, false)
}

func (c *consumer) Status(records history.Records, now int64) (status consume.Consumer, stale bool) {
	status = consume.Consumer{Settings: *c.settings, Counts: c.Counts(), Deaths: c.deaths}
	oldest := now
	for _, f := range c.flights.bySeq {
		oldest = min(oldest, f.Time)
	}
	if c.opened.all.count > 0 {
		records.Walk(c.address(history.Opened, c.opened.all.from), func(at history.Address, r *record.Reader) bool {
			oldest = min(oldest, readFiled(r, at.A).Time)
			return false
		})
	}
	for _, e := range c.backlog.Peek(records, 0, 1) {
		oldest = min(oldest, e.Time)
	}
	status.OldestAgeMS = now - oldest
	due := c.Due()
	return status, due != 0 && due <= now || c.unsifted() || c.backlog.HasExpired(records, now)
}

func (c *consumer) Letters(store *history.Store, after uint64, visit func(*Letter, *message.Message) bool) error {
	const step = 256
	for more := true; more; {
		var letters []*Letter
		var seqs []uint64
		err := store.View(func(records history.Records) {
			records.Walk(c.address(history.Dead, after+1), func(at history.Address, r *record.Reader) bool {
				after, seqs, letters = at.A, append(seqs, at.A), append(letters, readLetter(r, at.A))
				return len(seqs) < step
			})
		})
		if err != nil {
			return err
		}
		more = len(seqs) == step
		err = store.Messages(seqs, func(i int, m *message.Message) bool {
			wanted := visit(letters[i], m)
			more = more && wanted
			return wanted
		})
		if err != nil {
			return err
		}
	}
	return nil
}
