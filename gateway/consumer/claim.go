package consumer

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// NoLimit is the [entry.Worker.Limit] of a worker that has asked for none.
const NoLimit = math.MaxInt32

// claim applies an [entry.Claim]. Its work is bounded, so the consumer may be due again at once.
func (u *update) claim(workers []entry.Worker, local bool) {
	if len(workers) > 0 && u.settings.Exclusive && u.owner == 0 {
		u.join(workers[0].ID)
	}
	u.advance()
	if len(workers) == 0 {
		u.buryExpired()
		u.sift()
	}
	workers = slices.DeleteFunc(slices.Clone(workers), func(w entry.Worker) bool { return u.Replaced(w.ID) })

	u.budget = entryBudget // so that no flood of alarms keeps the workers waiting
	dealt := u.deal(slices.Clone(workers))
	u.shed()
	u.countDropped(u.backlog.CatchUp(u.batch, &u.budget))

	changes := &u.table.changes
	if len(workers) > 0 && u.told < u.dropped {
		changes.Losses = append(changes.Losses, Loss{Worker: workers[0].ID, Count: u.dropped - u.told, Total: u.dropped})
		u.told = u.dropped
	}
	if local && len(dealt) > 0 {
		u.table.deliver(dealt)
	}
}

// upNext returns the class of the message that goes out next, and whether it is still unread. Opened messages
// come before the unread of their rank, being older.
func (c *consumer) upNext() (next class, unread bool) {
	if c.chores.review != 0 || len(c.flights.bySeq) >= c.settings.MaxInFlight && !c.settings.ForMQTT() {
		return notReady, false
	}
	next = c.opened.firstReady()
	if rank, ok := c.backlog.Urgency(); ok && classOf(rank, false) < next && !c.busy() && c.caughtUp() {
		return classOf(rank, false), true
	}
	return next, false
}

// deal gives the workers one message each in turn.
func (u *update) deal(workers []entry.Worker) (dealt []*flight) {
	wanted := 0
	for _, w := range workers {
		wanted += max(0, w.Limit-u.flights.held(w.ID))
	}
	backlog := u.table.queues.Scan(&u.backlog, &u.budget, queue.MostUrgent, min(wanted, u.settings.MaxInFlight-len(u.flights.bySeq), int(u.budget)))

	for turn, size := 0, int64(0); len(workers) > 0 && size < dealBytes && u.budget.Spend(1); {
		next, unread := u.upNext()
		if next == notReady {
			break
		}
		turn %= len(workers)
		w := workers[turn]
		if u.flights.held(w.ID) >= w.Limit || !u.flights.accepts(w.ID, next.suspect()) {
			workers = slices.Delete(workers, turn, turn+1)
			continue
		}
		if f := nextOut(u, backlog, next, unread); f != nil {
			u.fly(f, w)
			dealt, size = append(dealt, f), size+f.Size
			turn++
		}
	}
	return dealt
}

// nextOut takes the message that upNext has named, and returns a flight for it if it can go out now.
func nextOut(u *update, backlog *queue.Scanner, next class, unread bool) *flight {
	if unread {
		return u.nextUnread(backlog)
	}
	if f := u.stored.oldestReady(next); f != nil && !u.giveUp(u.take(f)) {
		return &flight{Message: f.Message}
	}
	return nil
}

// nextUnread reads a message, and returns a flight for it if it can go out now.
func (u *update) nextUnread(backlog *queue.Scanner) *flight {
	e, ok := backlog.Next()
	if !ok || u.has(&e) {
		return nil
	}
	f := u.read(&e)
	m := &f.Message
	if u.giveUp(m) {
		return nil
	}
	u.cancelEarlier(m)
	if u.order.link(m); m.before != 0 {
		u.wait(m)
		return nil
	}
	return f
}

// fly gives a message to a worker.
func (u *update) fly(f *flight, w entry.Worker) {
	m := &f.Message
	if m.Worker != w.ID {
		if u.settings.Exclusive { // the silence was that of a link which has since been replaced
			m.excuse(m.timeouts)
		}
		m.timeouts = 0
	}
	u.deliveries++
	m.Attempts++
	m.Worker, m.Receipt = w.ID, u.deliveries
	if !u.settings.ForMQTT() {
		m.Until = u.now + u.settings.AckTimeoutMS
	}
	f.sequential, f.consumer = w.Limit == NoLimit && !u.settings.HasSink(), u.consumer
	u.table.flying.begin(f, u.dealtBefore)
}

// deliver adds flights to the changes, with their messages.
func (t *Table) deliver(dealt []*flight) {
	deliveries := &t.changes.Deliveries
	add := func(f *flight, m *message.Message) {
		receipt := consume.Receipt{Consumer: f.consumer.id(), Epoch: f.Epoch, Seq: f.Seq, Number: f.Receipt}
		*deliveries = append(*deliveries, Delivery{Worker: f.Worker, Attempt: f.Attempts + f.excuses, Receipt: receipt, Message: m})
	}
	if n := len(*deliveries); n > 0 && len(dealt) == 1 && (*deliveries)[n-1].Receipt.Seq == dealt[0].Seq { // a command for a fleet is read once
		add(dealt[0], (*deliveries)[n-1].Message)
		return
	}
	seqs, messages := make([]uint64, len(dealt)), make([]message.Message, len(dealt))
	var size int64
	for i, f := range dealt {
		seqs[i], size = f.Seq, size+f.Size
	}
	data := make([]byte, 0, size)
	*deliveries = slices.Grow(*deliveries, len(dealt))
	t.batch.Messages(seqs, func(i int, m *message.Message) {
		messages[i] = *m
		data = append(data, m.Data...)
		messages[i].Data = slices.Clip(data[len(data)-len(m.Data):])
		add(dealt[i], &messages[i])
	})
}
