package queue

import (
	"fmt"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// When a message expires, nothing happens. A consumer finds out when it reads the message, or
// when someone asks about the consumer: it then takes the expired ones out of turn, by an index.

// expired visits what has expired in r's queue since r last looked, until visit returns false.
func (r *reader) expired(records history.Records, now int64, visit func(moment) bool) {
	if r.queue.expiring == 0 || r.unread().Count == 0 {
		return
	}
	records.Walk(r.queue.expiryAddress(r.swept.time, r.swept.id+1), func(at history.Address, _ *record.Reader) bool {
		return int64(at.A) <= now && visit(moment{int64(at.A), at.B})
	})
}

// HasExpired reports whether [Backlog.TakeExpired] has anything to look at.
func (b *Backlog) HasExpired(records history.Records, now int64) (found bool) {
	for _, r := range b.readers {
		r.expired(records, now, func(moment) bool {
			found = true
			return false
		})
	}
	return found
}

// TakeExpired takes the unread messages that have expired. The backlog must have caught up.
func (b *Backlog) TakeExpired(batch *history.Batch, now int64, budget *Budget) (expired []Entry) {
	const work = 4 // of a dead letter
	for _, r := range b.readers {
		if *budget <= 0 {
			break
		}
		r.expired(batch, now, func(m moment) bool {
			r.swept = m
			if m.id <= r.at.turn || m.id > r.last().turn {
				return budget.Spend(1)
			}
			e, found := r.queue.find(batch, m.id)
			if !found {
				batch.Fail(fmt.Errorf("entry %d of queue %d is missing", m.id, r.queue.id))
				return false
			}
			if !r.hasTaken(batch, &e) {
				b.take(batch, r, &e)
				expired = append(expired, e)
			}
			return budget.Spend(work)
		})
	}
	return expired
}
