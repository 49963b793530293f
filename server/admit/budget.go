package admit

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/wire"
)

type holding = fair.Holding[Dismisser]

// A budget is memory that clients hold. One payer may have all of it, until another needs some.
type budget struct {
	limit     func() config.Bytes
	meter     *fair.Meter
	full      error // refuses a payer who has its share
	takenBack error // dismisses a client of the payer who has most

	shortages atomic.Uint64 // times that it has refused or dismissed anyone

	mu     sync.Mutex
	ledger fair.Ledger[Dismisser]
}

// take adds to a holding. If there is no room, it makes some at the cost of a payer who holds more.
// A holding without an owner is never taken back.
func (b *budget) take(h *holding, payer fair.Payer, bytes int64) error {
	const least = 64 << 10 // room for a request with a token
	limit := max(int64(b.limit()), least)
	b.mu.Lock()
	wanted := b.ledger.Held(payer) + bytes
	losers, fits := b.ledger.MakeRoom(bytes, limit, wanted)
	if _, most := b.ledger.Heaviest(); !fits && most > wanted { // all of that is pinned, and about to be given back
		var more []Dismisser
		more, fits = b.ledger.ForceRoom(bytes, limit+limit/4, wanted)
		losers = append(losers, more...)
	}
	if fits {
		b.ledger.Add(h, payer, bytes)
	}
	if h.Owner == nil {
		b.ledger.Pin(h)
	}
	b.mu.Unlock()

	if !fits || len(losers) > 0 {
		b.shortages.Add(1)
	}
	b.dismiss(losers)
	if !fits {
		return refuse(b.meter, payer, b.full)
	}
	return nil
}

func (b *budget) dismiss(losers []Dismisser) {
	for _, loser := range losers {
		loser.Dismiss(wire.CloseOverloaded, b.takenBack)
	}
}

// holds reports whether h is still in the budget and, if asked to, keeps it there for good.
func (b *budget) holds(h *holding, pin bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if pin {
		b.ledger.Pin(h)
	}
	return h.Amount() > 0
}

func (b *budget) give(h *holding, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ledger.Reduce(h, bytes)
}

func (b *budget) byPayer() map[fair.Payer]int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Collect(b.ledger.All())
}

// refuse counts a refusal, and returns it.
func refuse(meter *fair.Meter, payer fair.Payer, err error) error {
	meter.Add(payer, fair.Use{Refusals: 1})
	return err
}
