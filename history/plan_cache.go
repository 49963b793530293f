package history

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/subject"
)

const (
	planCacheBytes = 32 << 20
	planBytes      = 256 // beside its seqs and its patterns
	seqBytes       = 8
	maxPlansOfASet = 256 // which find goes through one by one
)

// A planCache keeps plans from one page to the next, for any reader of the same patterns. Each is charged
// to the payer who made it, and to lose one costs only time. A nil cache keeps nothing.
type planCache struct {
	mu     sync.Mutex
	bySet  map[string][]*keptPlan // oldest first
	ledger fair.Ledger[*keptPlan]
}

type keptPlan struct {
	plan    // never changed
	set     string
	used    bool // since the last forgetIdle
	holding fair.Holding[*keptPlan]
}

// room returns how many seqs a payer's next plan may list. The more it holds, the fewer, so that its plans do not push each other out.
func (c *planCache) room(payer fair.Payer) int {
	const share = 32
	if c == nil {
		return pageMessages
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(pageMessages, int(planCacheBytes-c.ledger.Held(payer))/share/seqBytes)
}

// find returns a plan that covers a seq, or nil.
func (c *planCache) find(set subject.Set, seq uint64) *plan {
	if c == nil {
		return nil
	}
	key := set.Key()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range slices.Backward(c.bySet[key]) {
		if k.after < seq && seq <= k.through {
			k.used = true
			return &k.plan
		}
	}
	return nil
}

// keep adds a copy of a plan. To make room, the payer who holds most loses its oldest.
func (c *planCache) keep(payer fair.Payer, set subject.Set, p *plan) {
	if c == nil || p.cheap {
		return
	}
	k := &keptPlan{plan: *p, set: strings.Clone(set.Key()), used: true}
	k.seqs, k.holding.Owner = slices.Clone(p.seqs), k // like the key, they come with much spare capacity

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySet == nil {
		c.bySet = make(map[string][]*keptPlan)
	}
	if same := c.bySet[k.set]; len(same) == maxPlansOfASet {
		c.remove(same[0])
	}
	c.bySet[k.set] = append(c.bySet[k.set], k)
	c.ledger.Add(&k.holding, payer, int64(planBytes+len(k.set)+seqBytes*cap(k.seqs)))
	losers, _ := c.ledger.MakeRoom(0, planCacheBytes, 0)
	for _, lost := range losers {
		c.remove(lost)
	}
}

func (c *planCache) forgetIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range slices.Collect(c.ledger.Owners()) {
		if !k.used {
			c.remove(k)
		}
		k.used = false
	}
}

// remove drops a plan. The caller holds mu.
func (c *planCache) remove(k *keptPlan) {
	c.ledger.Remove(&k.holding)
	c.bySet[k.set] = slices.DeleteFunc(c.bySet[k.set], func(other *keptPlan) bool { return other == k })
	if len(c.bySet[k.set]) == 0 {
		delete(c.bySet, k.set)
	}
}
