package admit

import (
	"sync"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Quota bounds a number of open calls, for each payer and in total. When it is full,
// a newcomer takes the place of the oldest call of a payer who has more.
type Quota struct {
	what string

	mu          sync.Mutex
	each, total int64
	full        error
	ledger      fair.Ledger[Dismisser]
}

// NewQuota returns an empty quota. Its refusals name the calls as what.
func NewQuota(what string, each, total int64) *Quota {
	q := &Quota{what: what}
	q.Resize(each, total)
	return q
}

// Resize sets the bounds for the calls that follow.
func (q *Quota) Resize(each, total int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.each, q.total = each, total
	q.full = fault.Errorf(fault.Overloaded, "you have your share of this node's %s (at most %d, of %d in all); close some, and retry", q.what, each, total)
}

// Take counts a call until release is called, or until the call is dismissed.
func (q *Quota) Take(call Dismisser, payer fair.Payer) (release func(), _ error) {
	h := &holding{Owner: call}
	var losers []Dismisser
	q.mu.Lock()
	wanted, full := q.ledger.Held(payer)+1, q.full
	fits := wanted <= q.each
	if fits {
		losers, fits = q.ledger.MakeRoom(1, q.total, wanted)
	}
	if fits {
		q.ledger.Add(h, payer, 1)
	}
	q.mu.Unlock()

	for _, loser := range losers {
		loser.Dismiss(wire.CloseOverloaded, full)
	}
	if !fits {
		return nil, full
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.ledger.Remove(h)
	}, nil
}
