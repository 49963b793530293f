package consumer

import (
	"cmp"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/gateway/report"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// settle carries out a verdict, and reports whether it changed anything. An ack settles a message whichever
// delivery it answers, and even a dead letter; the others need the current receipt. An ack asks allow first.
func (u *update) settle(a consume.Answer, allow func() error) (changed bool, err error) {
	r := a.Receipt
	at := placeOf(u, r.Seq)
	m := at.message
	switch {
	case m != nil && (m.Epoch != r.Epoch || m.Receipt == 0), m == nil && u.forgot(r):
		return false, ErrStrangeReceipt
	case m == nil:
		return u.ackCancelled(a, allow)
	case a.Verdict != consume.Ack && !u.Current(r):
		return false, nil
	case a.Verdict == consume.Ack && allow != nil:
		u.backlog.Allow(u.allowance() + queue.Cost(m.Size)) // or a full consumer could never pass a message on to itself
		if err := allow(); err != nil {
			return false, err
		}
	}

	f := at.flight
	if a.Verdict == consume.Extend {
		u.restart(f)
		return true, nil
	}
	if f != nil && f.sequential && f.next != nil {
		u.restart(f.next)
	}
	m = at.take(u)
	switch a.Verdict {
	case consume.Ack:
		u.acked++
		u.report(m, consume.Acked, u.now, a.Reply)
		u.forget(m)
	case consume.Reject:
		m.Error = a.Error
		u.bury(m, consume.Rejected, u.now)
	case consume.Nack:
		m.suspect = false
		u.retry(m, a.Error, max(a.DelayMS, u.backoff(m)))
	case consume.Return:
		m.Attempts--
		m.suspect = m.suspect && a.DelayMS == 0
		u.retry(m, cmp.Or(a.Error, m.Error), a.DelayMS)
	}
	return true, nil
}

// ackAll applies [entry.Acks].
func ackAll(u *update, receipts []consume.Receipt) (outcome entry.Outcome) {
	if u.settings.ForMQTT() {
		return entry.Outcome{Err: ErrGone}
	}
	for i, r := range receipts {
		changed, err := u.settle(consume.Answer{Verdict: consume.Ack, Receipt: r}, nil)
		if changed {
			outcome.Changed++
			continue
		}
		if outcome.Unchanged == nil {
			outcome.Unchanged = map[int]error{}
		}
		outcome.Unchanged[i] = err
	}
	return outcome
}

// forgot reports whether a receipt is of a delivery that this store knows nothing of, as after a restore.
func (u *update) forgot(r consume.Receipt) bool {
	if !u.batch.State().Knows(r.Epoch, r.Seq) {
		return true
	}
	if u.backlog.Unread().Count == 0 {
		return false
	}
	if report.RowOf(u.batch, r.Seq, u.id()) != nil {
		return false
	}
	m, stored := u.batch.Stored(r.Seq)
	return stored && !u.batch.Condemns(m.Subject, m.Seq) && (m.DeliverAt != 0 && r.Number > u.deliveries || u.backlog.Awaits(u.batch, &m))
}

func (u *update) restart(f *flight) {
	f.Until = u.now + u.settings.AckTimeoutMS
	u.flights.due = queue.Earliest(u.flights.due, f.Until)
	u.table.flying.touch(f)
}

// retry has a message come again after a delay.
func (u *update) retry(m *Message, cause string, delay int64) {
	m.Error = cause
	if delay > 0 {
		m.Until = u.now + delay
	}
	u.wait(m)
}

// backoff doubles with each attempt, up to its bound. Jitter then takes off up to a
// quarter, so that messages that failed together do not come back together.
func (c *consumer) backoff(m *Message) int64 {
	const maxDoublings = 30 // takes a millisecond past any bound
	b := c.settings.Backoff
	full := min(b.InitialMS<<min(m.Attempts-1, maxDoublings), b.MaxMS)

	const golden = 0x9e3779b97f4a7c15 // Fibonacci hashing spreads neighbours far apart
	jitter := int64((m.Receipt + c.id()<<32) * golden >> 48)
	return full - full*jitter>>18
}

// A silence is why a worker has not answered.
type silence string

const (
	timedOut  silence = "no answer came within the acknowledgement timeout"
	wentAway  silence = "the worker went away"
	takenOver silence = "a newer worker took over"
)

// lose ends deliveries of one worker that it has not answered. Only a message that fails alone spends
// an attempt. None does if the cause is not the message: the worker of a sink always answers unless its node
// fails, and that of an exclusive consumer is on a link that comes and goes.
func (u *update) lose(lost []*flight, cause silence) {
	if len(lost) == 0 {
		return
	}
	if hand := u.flights.of(lost[0].Worker); len(hand) > 1 {
		for _, f := range hand {
			if !f.excused {
				f.excused = true
				u.table.flying.touch(f)
			}
		}
	}
	blameless := u.settings.HasSink() || u.settings.Exclusive && cause != timedOut
	for _, f := range lost {
		m := u.land(f)
		delay := u.backoff(m)
		if cause == takenOver {
			delay = 0
		}
		if blameless || f.excused {
			m.excuse(1)
		} else if cause == timedOut {
			m.timeouts++
		}
		m.suspect = m.suspect || !blameless
		u.retry(m, string(cause), delay)
	}
}

// join gives an exclusive consumer to a worker.
func (u *update) join(worker uint64) {
	u.owner = worker
	for _, other := range u.flights.workers() {
		if other != worker {
			u.lose(u.flights.of(other), takenOver)
		}
	}
}

// leave ends the deliveries of a worker that has gone or, given zero, of all workers.
// What an MQTT session has in flight stays its own.
func (u *update) leave(worker uint64) {
	if u.settings.ForMQTT() {
		return
	}
	for _, other := range u.flights.workers() {
		if worker == 0 || other == worker {
			u.lose(u.flights.of(other), wentAway)
		}
	}
}

// redriveOrPurge returns how many dead letters it has changed. One that has expired or been superseded is not redriven.
func (u *update) redriveOrPurge(e entry.DeadLetterAction) (n int) {
	for _, seq := range e.Seqs {
		switch l := u.letters.find(seq); {
		case l == nil, e.Before > 0 && l.Number >= e.Before:
			continue
		case e.Redrive && (message.Expired(l.ExpiresAt, u.now) || u.table.marks.Cancelled(l.Subject, l.Seq)):
			continue
		case e.Redrive:
			m := u.takeLetter(l)
			m.Redriven, m.Time, m.Error, m.Until = true, u.now, "", 0
			m.Attempts, m.excuses, m.timeouts, m.suspect = 0, 0, 0, false
			u.wait(m)
		default:
			u.forget(u.takeLetter(l))
		}
		n++
	}
	return n
}
