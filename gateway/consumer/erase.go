package consumer

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// erased reports whether a message is condemned, or only the entry of one that has gone. Such a message ends
// whenever it would move, without a report. So one pass over the records finds all that are left.
func (u *update) erased(m *Message) bool {
	return m.erased || u.batch.Condemns(m.Subject, m.Seq)
}

// cancelErased ends such a message.
func (u *update) cancelErased(m *Message) {
	u.cancelled++
	u.forget(m)
}

// Erase goes on from an address, which is zero at first, to remove all that the batch condemns. It moves the address.
func (t *Table) Erase(at *history.Address, now int64, budget *queue.Budget) (done bool) {
	next := func(done bool, kind history.Kind) {
		if done {
			*at = history.Address{Kind: kind}
		}
	}
	for *budget > 0 && t.batch.Erasing != nil {
		switch at.Kind {
		case 0:
			next(true, history.Scheduled)
		case history.Scheduled:
			next(t.queues.Erase(at, budget), history.QueueRun)
		case history.QueueRun:
			next(t.queues.Erase(at, budget), history.Taken)
		case history.Taken:
			next(t.queues.Erase(at, budget), history.InFlight)
		case history.ReportRow:
			next(t.reports.Erase(t.batch, at, budget), history.Superseded)
		case history.Superseded:
			return t.marks.Erase(t.batch, at, budget)
		default:
			next(t.eraseInConsumer(at, now, budget), history.ReportRow)
		}
	}
	return t.batch.Erasing == nil
}

// eraseInConsumer goes on with one part of the consumer at an address. It reports whether it is past the last consumer.
func (t *Table) eraseInConsumer(at *history.Address, now int64, budget *queue.Budget) (done bool) {
	budget.Spend(1)
	c := t.byID[at.Owner]
	var next history.Kind
	switch {
	case c == nil:
	case at.Kind == history.InFlight:
		t.eraseFlights(c, now, budget)
		next = history.Opened
	case at.Kind == history.Opened:
		if !t.eraseRecords(c, at, c.opened.all, now, budget) {
			return false
		}
		next = history.Dead
	case at.Kind == history.Dead:
		if !t.eraseRecords(c, at, c.dead, now, budget) {
			return false
		}
		next = history.ConsumerProgress
	case !t.siftErased(c, now, budget):
		return false
	}
	*at = history.Address{Kind: next, Owner: at.Owner}
	if next == 0 {
		at.Kind, at.Owner = history.InFlight, at.Owner+1
	}
	return at.Owner > t.batch.State().Consumers
}

func (t *Table) eraseFlights(c *consumer, now int64, budget *queue.Budget) {
	budget.Spend(len(c.flights.bySeq))
	seqs := slices.DeleteFunc(slices.Sorted(maps.Keys(c.flights.bySeq)), func(seq uint64) bool {
		return !t.batch.Condemns(c.flights.bySeq[seq].Subject, seq)
	})
	t.changes.Erased = t.changes.Erased || len(seqs) > 0
	t.eraseRead(c, seqs, now, budget)
}

// eraseRecords goes on through the opened messages or the dead letters, and reports whether it has seen them all.
func (t *Table) eraseRecords(c *consumer, at *history.Address, records span, now int64, budget *queue.Budget) (done bool) {
	if records.count == 0 {
		return true
	}
	var seqs []uint64
	done = true
	t.batch.Walk(c.address(at.Kind, max(at.A, records.from)), func(found history.Address, r *record.Reader) bool {
		at.A = found.A + 1
		if m := readMessage(r, found.A); !r.Damaged && t.batch.Condemns(m.Subject, m.Seq) {
			seqs = append(seqs, m.Seq)
			budget.Spend(2 * recordWork)
		}
		done = budget.Spend(1)
		return done
	})
	t.eraseRead(c, seqs, now, budget)
	return done
}

// eraseRead ends messages that a consumer has read.
func (t *Table) eraseRead(c *consumer, seqs []uint64, now int64, budget *queue.Budget) {
	if len(seqs) == 0 {
		return
	}
	budget.Spend(len(seqs) * recordWork)
	t.change(c, now, func(u *update) {
		for _, seq := range seqs {
			at := placeOf(u, seq)
			if f := at.flight; f != nil && f.sequential && f.prev == nil && f.next != nil {
				u.restart(f.next)
			}
			if at.message != nil {
				u.cancelErased(at.take(u))
			}
		}
	})
}

// siftErased gives a consumer the room of its erased messages back, and reports whether it is done. One that shares
// their queue with a fleet is left until it is next used, or the work would grow with the fleet.
func (t *Table) siftErased(c *consumer, now int64, budget *queue.Budget) (done bool) {
	const few = 16
	due := func() bool {
		readers := c.backlog.ErasedReaders()
		return 0 < readers && readers <= few && !c.busy() && (c.sifting != 0 || c.backlog.HasErased())
	}
	if !due() {
		return true
	}
	t.change(c, now, func(u *update) {
		u.countDropped(u.backlog.CatchUp(u.batch, &u.budget))
		u.sift()
		budget.Spend(int(entryBudget-u.budget) + recordWork)
	})
	return !due()
}
