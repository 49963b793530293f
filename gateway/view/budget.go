package view

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

var errNoRoom = fault.Errorf(fault.Overloaded,
	"queries have used up this node's memory for them (limits.query_bytes), and yours take the most; end some, use narrower patterns or smaller windows, or retry later")

// A budget is the memory of all tables and queries. What a query will take is known only once it has read
// its rows, so each reports its size as it goes, and the heaviest payer loses queries if the sum is too much.
type budget struct {
	limit     atomic.Int64
	used      atomic.Int64
	exceeded  chan struct{}
	shortages atomic.Uint64
}

// A holding is the part of a budget that one table or query takes.
type holding struct {
	budget *budget
	bytes  int64
}

func (h *holding) set(bytes int64) {
	grown := bytes - h.bytes
	h.bytes = bytes
	if b := h.budget; grown != 0 && b.used.Add(grown) > b.limit.Load() {
		signal(b.exceeded)
	}
}

func (b *budget) fits() bool {
	return b.used.Load() <= b.limit.Load()
}

// signal leaves a token in a channel that holds one, unless it has one already.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A bill is what one payer answers for.
type bill struct {
	payer fair.Payer
	bytes int64
	items []billItem
}

type billItem struct {
	query *liveQuery
	bytes int64
}

// weights returns the memory of each query apart from its windows, with its part of its table's.
func (vs *Views) weights() map[*liveQuery]int64 {
	byTable := make(map[*table][]*liveQuery)
	for _, q := range vs.all() {
		byTable[q.table] = append(byTable[q.table], q)
	}
	weights := make(map[*liveQuery]int64)
	for t, queries := range byTable {
		t.mu.Lock()
		for _, q := range queries {
			weights[q] = q.ownBytes.Load() + t.ownBytes()/int64(len(queries))
			if m := q.ranking.matcher; m != nil {
				weights[q] += m.share()
			}
		}
		t.mu.Unlock()
	}
	return weights
}

func (vs *Views) bills() map[fair.Payer]*bill {
	bills := make(map[fair.Payer]*bill)
	for q, weight := range vs.weights() {
		for payer, share := range q.audience.divide(weight) {
			if bills[payer] == nil {
				bills[payer] = &bill{payer: payer}
			}
			b := bills[payer]
			b.bytes, b.items = b.bytes+share, append(b.items, billItem{q, share})
		}
	}
	return bills
}

// Held returns the bytes that each payer answers for.
func (vs *Views) Held() map[fair.Payer]int64 {
	held := make(map[fair.Payer]int64)
	for payer, b := range vs.bills() {
		held[payer] = b.bytes
	}
	return held
}

// Shortages counts the times that a payer has lost a query for lack of room.
func (vs *Views) Shortages() uint64 {
	return vs.budget.shortages.Load()
}

// chargeLightest has a query that several payers read run in the turns of the one who asks least of the node.
// So nobody can slow down the queries of others by joining them.
func (vs *Views) chargeLightest() {
	held := vs.Held()
	for _, q := range vs.all() {
		q.audience.choosePayer(func(a, b fair.Payer) int { return cmp.Compare(held[a], held[b]) })
	}
}

// makeRoom drops the queries that nobody reads, and then the largest of the heaviest payer, until the rest fit.
func (vs *Views) makeRoom() {
	for !vs.budget.fits() {
		vs.dropUnread(time.Now())
		for _, q := range vs.all() {
			q.audience.account() // viewers may have left since its last step
		}
		bills := slices.Collect(maps.Values(vs.bills()))
		if len(bills) == 0 {
			return
		}
		b := slices.MaxFunc(bills, func(a, b *bill) int { return cmp.Compare(a.bytes, b.bytes) })
		slices.SortFunc(b.items, func(a, b billItem) int { return cmp.Compare(b.bytes, a.bytes) })
		for _, item := range b.items[:(len(b.items)+1)/2] { // after that, another may be the heaviest
			if vs.budget.fits() {
				return
			}
			vs.budget.shortages.Add(1)
			item.query.audience.dismiss(errNoRoom, func(payer fair.Payer) bool { return payer == b.payer })
			item.query.audience.account()
			vs.dropIfUnread(item.query, time.Now())
		}
	}
}
