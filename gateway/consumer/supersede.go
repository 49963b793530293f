package consumer

import (
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/internal/consume"
)

// A message that has been superseded ends when its consumer next comes to it: see [update.giveUp].
// These are the cases in which that is too late.

// unsifted reports whether the consumer may count messages as pending that are superseded, erased, or too large for it.
func (c *consumer) unsifted() bool {
	return c.sifting != 0 || c.backlog.MisfitAfter(c.sifted) || c.backlog.HasErased() ||
		c.opened.all.count+c.backlog.Unread().Count > 0 && c.table.marks.AnyAfter(c.settings.Patterns(), c.sifted)
}

// sift looks for them, a step at a time.
func (u *update) sift() {
	if u.busy() || !u.caughtUp() || !u.unsifted() {
		return
	}
	if u.sifting == 0 {
		u.sifting = u.batch.State().Head
	}
	taken, done := u.backlog.Sift(u.batch, &u.budget, func(e *queue.Entry) bool {
		return e.Erased || u.table.marks.Cancelled(e.Subject, e.Seq) || limitsOf(u.settings).Misfit(e.Size)
	})
	for _, e := range taken {
		if !u.has(&e) {
			u.giveUp(&u.read(&e).Message)
		}
	}
	if done {
		if u.opened.all.count > 0 && u.table.marks.AnyAfter(u.settings.Patterns(), u.sifted) {
			u.chores.review = 1
		}
		u.sifted, u.sifting = u.sifting, 0
	}
}

// cancelEarlier ends the superseded messages for which m would have to wait under ordered.
func (u *update) cancelEarlier(m *Message) {
	if !u.settings.Ordered || u.opened.all.count == 0 || u.table.marks.Len() == 0 {
		return
	}
	seq := u.order.last(m)
	for seq != 0 && u.flights.bySeq[seq] == nil && u.table.marks.Cancelled(m.Subject, seq) {
		f := u.stored.expect(seq)
		if f == nil || u.budget <= 0 {
			u.chores.review = 1
			return
		}
		seq = f.before
		u.giveUp(u.take(f))
	}
}

// ackCancelled takes the ack of a message that was cancelled after its worker had been lost. The worker has
// carried it out all the same, and the report must say so. It reports whether the message is such a one.
func (u *update) ackCancelled(a consume.Answer, allow func() error) (found bool, err error) {
	if a.Verdict != consume.Ack || u.cancelled == 0 {
		return false, nil
	}
	row := report.RowOf(u.batch, a.Receipt.Seq, u.id())
	if row == nil || row.Outcome != consume.Cancelled || row.Attempts == 0 {
		return false, nil
	}
	if allow != nil {
		if err := allow(); err != nil {
			return false, err
		}
	}
	u.cancelled, u.acked = u.cancelled-1, u.acked+1
	u.report(&Message{Seq: a.Receipt.Seq, Attempts: row.Attempts, reported: true}, consume.Acked, u.now, a.Reply)
	return true, nil
}
