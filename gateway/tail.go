package gateway

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// An item is a message while it is in the tail.
type item struct {
	snapshot.Version
	retained bool
	quiet    bool   // it deletes an expired snapshot, which is no news: it takes that one's position, and is not routed
	cost     int32  // against the tail's budget
	links    []link // one for each feed that it matched
}

// What an item and each of its links cost beside the message itself.
const (
	itemCost = 232
	linkCost = 32
)

// The tail is the most recent messages, bounded in bytes. Live subscriptions read from it.
type tail struct {
	budget int64
	bytes  int64

	items      []*item // oldest first
	guaranteed []*item // those with a seq, which are consecutive

	// The newest item of each subject among those that are not retained. Under conflation these
	// stand in only for one another, or the subscriber's view would miss a change.
	fleeting map[subject.Subject]*item

	position uint64 // of the last message applied
	evicted  uint64 // no message up to this position is left
}

func newTail(budget int64) tail {
	return tail{budget: budget, fleeting: make(map[subject.Subject]*item)}
}

// deliver shows a committed group to readers, and wakes the subscriptions that were waiting for it.
func (g *Gateway) deliver(state history.State, items []*item) {
	woken := g.woken[:0]
	g.mu.Lock()
	seq := g.state.Head
	for _, it := range items {
		if it.quiet {
			it.Position = g.snapshots.Get(it.Subject).Position
		} else {
			g.tail.position++
			it.Position = g.tail.position
			woken = g.feeds.route(it, seq, woken)
		}
		seq = max(seq, it.Seq)

		it.cost = int32(itemCost + it.Size() + linkCost*cap(it.links))
		if it.retained {
			it.cost += int32(g.snapshots.Put(&it.Version))
		}
		g.tail.push(it)
	}
	for g.tail.bytes > g.tail.budget {
		if it := g.tail.evict(); it.retained {
			g.snapshots.Settle(&it.Version)
		}
	}
	g.state = state
	g.snapshotBytes.Store(g.subjectMemory())
	g.mu.Unlock()

	for _, w := range woken {
		w.Wake()
	}
	clear(woken)
	g.woken = woken
}

func (t *tail) push(it *item) {
	t.bytes += int64(it.cost)
	t.items = append(t.items, it)
	if it.Seq != 0 {
		t.guaranteed = append(t.guaranteed, it)
	}
	if !it.retained {
		if earlier := t.fleeting[it.Subject]; earlier != nil {
			earlier.Superseded = it.Position
		}
		t.fleeting[it.Subject] = it
	}
}

// evict drops the oldest item. A subscription that has yet to send it finds its link cut.
func (t *tail) evict() *item {
	it := shift(&t.items)
	t.bytes -= int64(it.cost)
	t.evicted = max(t.evicted, it.Position)
	if it.Seq != 0 {
		shift(&t.guaranteed)
	}
	if !it.retained && it.Superseded == 0 {
		delete(t.fleeting, it.Subject)
	}
	for i := range it.links {
		it.links[i].item, it.links[i].next = nil, nil
	}
	it.links = nil
	return it
}

func shift[T any](queue *[]*T) *T {
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}

// between returns the guaranteed messages past one seq and through another, if the tail still has them all.
func (t *tail) between(after, through uint64) (items []*item, ok bool) {
	if len(t.guaranteed) == 0 || after+1 < t.guaranteed[0].Seq {
		return nil, false
	}
	first := t.guaranteed[0].Seq
	return t.guaranteed[after+1-first : through+1-first], true
}
