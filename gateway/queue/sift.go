package queue

import "github.com/tidegate/tidegate/history"

// Sift goes on with a pass over the unread messages, and takes those that unwanted picks. It reports
// whether the pass is done, after which the next call begins another. The backlog must have caught up.
func (b *Backlog) Sift(batch *history.Batch, budget *Budget, unwanted func(*Entry) bool) (taken []Entry, done bool) {
	const work = 4
	for _, r := range b.readers {
		last := r.last().turn
		if r.sifted == 0 {
			r.erased = r.queue.erased
		}
		if r.unread().Count > 0 && *budget > 0 {
			r.queue.walk(batch, max(r.sifted, r.at.turn), func(e *Entry) bool {
				if e.Turn() > last {
					return false
				}
				if r.sifted = e.Turn(); unwanted(e) && !r.hasTaken(batch, e) {
					b.take(batch, r, e)
					taken = append(taken, *e)
					budget.Spend(work)
				}
				return budget.Spend(1)
			})
		}
		if r.unread().Count > 0 && r.sifted < last {
			return taken, false
		}
	}
	for _, r := range b.readers {
		r.sifted = 0
	}
	return taken, true
}
