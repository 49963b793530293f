package consumer

import (
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
)

// advance brings the consumer up to now, as far as the budget goes.
func (u *update) advance() {
	u.countDropped(u.backlog.CatchUp(u.batch, &u.budget))
	u.doChores()
	for _, late := range u.flights.late(u.now) {
		u.lose(late, timedOut)
	}
	for _, seq := range u.stored.due(u.now, max(0, int(u.budget)/recordWork)) {
		u.ring(seq)
	}
}

// caughtUp reports whether the backlog can be read.
func (c *consumer) caughtUp() bool {
	missed, _ := c.backlog.Missed()
	return missed == 0
}

// ring acts on the alarm of an opened message.
func (u *update) ring(seq uint64) {
	old := u.stored.expect(seq)
	switch {
	case old == nil:
	case u.hopeless(&old.Message):
		u.giveUp(u.take(old))
	default:
		m := old.Message
		if m.Until <= u.now {
			m.Until = 0
		}
		u.budget.Spend(recordWork)
		u.stored.replace(old, &m)
	}
}

// buryExpired makes dead letters of the unread messages that have expired.
func (u *update) buryExpired() {
	if !u.caughtUp() {
		return
	}
	for _, e := range u.backlog.TakeExpired(u.batch, u.now, &u.budget) {
		if !u.has(&e) {
			u.giveUp(&u.read(&e).Message)
		}
	}
}

// has reports whether the consumer has read a message already. That happens only to a delayed one: if it has
// left two queues that were waiting for it, or has also found it in history while a clock was set back.
func (u *update) has(e *queue.Entry) bool {
	return e.Delayed && (u.flights.bySeq[e.Seq] != nil || u.stored.find(e.Seq) != nil || u.letters.find(e.Seq) != nil ||
		report.RowOf(u.batch, e.Seq, u.id()) != nil)
}

// shed drops messages until the consumer is within max_bytes: those that it would never deliver,
// then the dead letters, and then the least urgent and oldest.
func (u *update) shed() {
	defer func() { u.shedding = u.shedding && u.excess() > 0 }()
	if !u.overfull() || !u.caughtUp() || u.busy() {
		return
	}
	if !u.shedding {
		u.sift()
	}
	u.shedding = u.shedding || u.sifting == 0
	if !u.shedding || u.busy() {
		return
	}
	unread := u.table.queues.Scan(&u.backlog, &u.budget, queue.LeastUrgent, 1)
	for u.excess() > 0 && u.budget.Spend(1) {
		var m *Message
		dead := u.dead.count > 0
		if dead {
			m = u.takeOldestLetter()
		} else if u.opened.all.count > 0 && (!u.settings.ByPriority || u.backlog.Unread().Count == 0) {
			m = u.takeOldestOpened()
		} else if e, ok := unread.Next(); ok {
			m = &u.read(&e).Message
		}
		if m != nil && (dead || !u.erased(m) && !u.table.marks.Cancelled(m.Subject, m.Seq) || !u.giveUp(m)) {
			u.drop(m, u.now)
		}
	}
}

// takeOldestOpened returns nil only if the batch has failed.
func (u *update) takeOldestOpened() *Message {
	if f := u.stored.oldest(); f != nil {
		return u.take(f)
	}
	return nil
}

// takeOldestLetter returns nil only if the batch has failed.
func (u *update) takeOldestLetter() *Message {
	if l := u.letters.oldest(); l != nil {
		return u.takeLetter(l)
	}
	return nil
}
