package fanout

import (
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fifo"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// An item is a message while it is in the tail.
type item struct {
	snapshot.Version
	retained bool
	quiet    bool          // it deletes an expired snapshot, which is no news: it takes that one's position, and is not routed
	cost     int32         // against the tail's budget
	links    []link        // one for each feed that it matched
	piece    *push.Encoded // the message as it was published, if the version is the whole of a text; nil once the links are cut
}

func newItem(m *state.Message, epoch message.Cursor) *item {
	it := &item{Version: snapshot.Version{Encoded: push.Encode(&m.Message, epoch)}, retained: m.Retained, quiet: m.Quiet}
	if m.Text != nil {
		it.piece, it.Encoded = new(it.Encoded), push.EncodeText(m.Text, &m.Message, epoch)
	}
	return it
}

// published returns the message for a reader that gets each one.
func (it *item) published() *push.Encoded {
	if it.piece != nil {
		return it.piece
	}
	return &it.Encoded
}

// ownBytes returns the memory of the message, without the part of a text that earlier pieces account for.
func (it *item) ownBytes() int {
	const copies = 6 // the piece, and the arrays that its text has outgrown
	if it.piece != nil {
		return copies*it.piece.Size() + len(it.Text().Headers)
	}
	return it.Size()
}

// What an item and each of its links cost beside the message itself.
const (
	itemCost = 248
	linkCost = 40
)

// The tail is the most recent messages, bounded in bytes. Live subscriptions read from it.
//
// A flood of messages would push out those of quiet subjects before their subscribers have had them. So one
// that leaves while it may still be owed is spared: it stays in its feeds, charged to a subscriber. Up to a
// quarter of the budget is spared messages, and the subscriber who has most loses its oldest first.
type tail struct {
	budget int64
	bytes  int64 // of the items
	spared fair.Ledger[*item]

	items      []*item // oldest first
	guaranteed []*item // those with a seq, which are consecutive

	// The newest item of each subject among those that are not retained. Under conflation these
	// stand in only for one another, or the subscriber's view would miss a change.
	unretained map[subject.Subject]*item

	position uint64 // of the last message applied
	evicted  uint64 // no message up to this position is left among the items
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

// trim keeps to the budget, and passes each item that leaves to evicted.
func (t *tail) trim(evicted func(*item)) {
	for t.bytes+t.spared.Total() > t.budget {
		if t.spared.Total() > t.budget/4 {
			h, _ := t.spared.Heaviest()
			t.spared.Remove(h)
			h.Owner.cutLinks()
			continue
		}
		it := t.evict()
		evicted(it)
		if f := it.owingFeed(); f != nil {
			t.spared.Add(&fair.Holding[*item]{Owner: it}, f.payer, int64(it.cost))
		} else {
			it.cutLinks()
		}
	}
}

// evict drops the oldest item.
func (t *tail) evict() *item {
	it := fifo.Pop(&t.items)
	t.bytes -= int64(it.cost)
	t.evicted = max(t.evicted, it.Position)
	if it.Seq != 0 {
		fifo.Pop(&t.guaranteed)
	}
	if !it.retained && it.Superseded == 0 {
		delete(t.unretained, it.Subject)
	}
	return it
}

// owingFeed returns a feed in which someone may have yet to send the item, or nil.
func (it *item) owingFeed() *feed {
	for i := range it.links {
		if f := it.links[i].feed; f != nil && f.owes() {
			return f
		}
	}
	return nil
}

// cutLinks has each subscription that has yet to send the item find that it has missed it.
func (it *item) cutLinks() {
	for i := range it.links {
		l := &it.links[i]
		if l.feed != nil {
			l.feed.cut = max(l.feed.cut, l.position)
		}
		l.item, l.next, l.feed = nil, nil, nil
	}
	it.links, it.piece = nil, nil
}

// between returns the guaranteed messages past one seq and through another, if the tail still has them all.
func (t *tail) between(after, through uint64) (items []*item, ok bool) {
	if len(t.guaranteed) == 0 || after+1 < t.guaranteed[0].Seq {
		return nil, false
	}
	first := t.guaranteed[0].Seq
	return t.guaranteed[after+1-first : through+1-first], true
}
