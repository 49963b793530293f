package fanout

import (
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
	unretained map[subject.Subject]*item

	position uint64 // of the last message applied
	evicted  uint64 // no message up to this position is left
}

func newTail(budget int64) tail {
	return tail{budget: budget, unretained: make(map[subject.Subject]*item)}
}

func (t *tail) push(it *item) {
	t.bytes += int64(it.cost)
	t.items = append(t.items, it)
	if it.Seq != 0 {
		t.guaranteed = append(t.guaranteed, it)
	}
	if !it.retained {
		if earlier := t.unretained[it.Subject]; earlier != nil {
			earlier.Superseded = it.Position
		}
		t.unretained[it.Subject] = it
	}
}

// evict drops the oldest item. A subscription that has yet to send it finds its link cut.
func (t *tail) evict() *item {
	it := popFront(&t.items)
	t.bytes -= int64(it.cost)
	t.evicted = max(t.evicted, it.Position)
	if it.Seq != 0 {
		popFront(&t.guaranteed)
	}
	if !it.retained && it.Superseded == 0 {
		delete(t.unretained, it.Subject)
	}
	for i := range it.links {
		it.links[i].item, it.links[i].next = nil, nil
	}
	it.links = nil
	return it
}

func popFront[T any](queue *[]*T) *T {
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
