package consumer

import (
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
)

// An update is one entry's change to one consumer. It moves a message in two steps: read, land or
// take gets it from where it was, and fly, wait, bury or forget puts it where it belongs.
type update struct {
	*consumer
	batch       *history.Batch
	stored      openedStore
	letters     letterStore
	order       subjectOrder
	now         int64
	budget      queue.Budget
	dealtBefore uint64 // the consumer's deliveries as the entry began
}

func newUpdate(c *consumer, b *history.Batch, now int64) *update {
	stored := openedStore{&c.opened, c, b}
	return &update{
		consumer: c, batch: b, stored: stored, letters: letterStore{c, b}, order: subjectOrder{c, b, stored},
		now: now, budget: entryBudget, dealtBefore: c.deliveries,
	}
}

// read takes a message over from the backlog. Most are about to fly, so it is made as part of a flight.
func (u *update) read(e *queue.Entry) *flight {
	u.bytes += queue.Cost(e.Size)
	f := &flight{Message: *messageOf(e)}
	f.Epoch = u.batch.State().EpochOf(e.Seq)
	return f
}

// take gets an opened message.
func (u *update) take(f *filed) *Message {
	u.budget.Spend(recordWork)
	u.stored.remove(f)
	return &f.Message
}

// land gets a message from its worker.
func (u *update) land(f *flight) *Message {
	u.table.flying.end(u.batch, f)
	f.Until = 0
	return &f.Message
}

// wait opens a message, unless it may not be tried again.
func (u *update) wait(m *Message) {
	u.budget.Spend(recordWork)
	if !u.giveUp(m) {
		u.report(m, consume.Pending, m.Time, nil)
		u.stored.add(m)
	}
}

// outcome returns what time, its size or a later message has made of one that waits.
func (u *update) outcome(m *Message) (consume.Outcome, int64) {
	cancelled := u.table.marks.CancelledAt(u.batch, m.Subject, m.Seq)
	outcome, at := report.DeadlinesAt(u.settings, m.Time, m.ExpiresAt, cancelled).Outcome(u.now)
	if outcome == consume.Pending && limitsOf(u.settings).Misfit(m.Size) {
		outcome = consume.Dropped
	}
	return outcome, at
}

// hopeless reports whether a message may not go out again.
func (u *update) hopeless(m *Message) bool {
	if u.erased(m) {
		return true
	}
	outcome, _ := u.outcome(m)
	return outcome != consume.Pending || u.exhausted(m)
}

// giveUp ends a message that is hopeless, and reports whether it did.
func (u *update) giveUp(m *Message) bool {
	if u.erased(m) {
		u.cancelErased(m)
		return true
	}
	switch outcome, at := u.outcome(m); {
	case outcome == consume.Cancelled:
		u.cancelled++
		u.report(m, outcome, at, nil)
		u.forget(m)
	case outcome == consume.Dead:
		u.bury(m, consume.TooLate, at)
	case u.exhausted(m):
		u.bury(m, consume.MaxAttempts, u.now)
	case outcome == consume.Dropped:
		u.drop(m, at)
	default:
		return false
	}
	return true
}

// bury makes a dead letter. Its number tells it from those of an earlier mark, which neither
// its seq nor its time can: messages die in any order, more than once, and by several clocks.
func (u *update) bury(m *Message, reason consume.Reason, died int64) {
	if u.erased(m) {
		u.cancelErased(m)
		return
	}
	u.budget.Spend(recordWork)
	u.order.unlink(m)
	u.deaths++
	u.report(m, consume.Dead, died, nil)
	u.letters.add(&Letter{Message: *m, Reason: reason, Died: died, Number: u.deaths})
}

// takeLetter gets the message of a dead letter.
func (u *update) takeLetter(l *Letter) *Message {
	u.budget.Spend(recordWork)
	u.letters.remove(l)
	return &l.Message
}

// forget ends a message without a trace.
func (u *update) forget(m *Message) {
	u.order.unlink(m)
	u.bytes -= queue.Cost(m.Size)
	u.grace = max(0, u.grace-queue.Cost(m.Size))
}

func (u *update) drop(m *Message, at int64) {
	u.report(m, consume.Dropped, at, nil)
	u.forget(m)
	u.countDropped(1)
}

func (u *update) countDropped(n uint64) {
	u.dropped += n
	if n > 0 && !u.settings.ForMQTT() { // which drops only what its client must not get
		u.table.changes.Drop(u.settings.Name, n)
	}
}
