// Package fanout tells each subscription what it is owed. It keeps the recent messages and the
// snapshots in memory, and brings new, returning and slow readers up to date by one catch-up.
// It knows no transport, and leaves the form of frames to the buffer that it is given.
package fanout

import (
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// History is the guaranteed messages on disk. [history.Store] says what the methods do.
type History interface {
	Read(payer fair.Payer, r history.Range, visit func(*message.Message) bool) (reached uint64, err error)
	Last(r history.Range, n int) (after uint64, err error)
	Gap(set subject.Set, after, trims uint64) bool
	ForgetPlans()
}

// Counters are what has happened to the subscriptions of a hub.
type Counters struct {
	FellBehind, Resyncs atomic.Uint64
	Subscriptions       atomic.Int64
	Behind              atomic.Int64 // subscriptions that are now catching up after falling behind
}

// A Hub is what the readers of one node see, and their subscriptions. One goroutine, the
// deliverer, shows it each commit; any may read and subscribe.
type Hub struct {
	history  History
	counters *Counters
	replays  replayCache
	patches  patchCache
	verdicts *verdicts

	items []*item      // scratch space of the deliverer
	woken []push.Waker // likewise

	condemned map[uint64]uint64 // the position at each erasure that is under way, by its number; deliverer only
	erasures  atomic.Uint64     // changes when cached frames may hold what has been erased

	// mu guards what readers see, all of which is durable if it needs to be.
	// It is never held across I/O.
	mu        sync.RWMutex
	state     history.State
	snapshots snapshot.Store
	tail      tail
	feeds     feeds
}

// NewHub returns a hub that continues from a state, and keeps tailBytes of recent messages.
func NewHub(past History, from history.State, tailBytes int64, counters *Counters) *Hub {
	return &Hub{history: past, counters: counters, verdicts: new(verdicts), state: from, tail: newTail(tailBytes)}
}

// SetTailBytes changes how much of the recent messages is kept, from the next message on.
func (h *Hub) SetTailBytes(bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tail.budget = bytes
}

// Task returns the work that the node must repeat.
func (h *Hub) Task() task.Task {
	return task.Task{Name: "forget replays", Interval: replayCacheLife, Step: h.forgetReplays}
}

// State returns the state as of the last commit.
func (h *Hub) State() history.State {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.state
}

// head returns the cursor of a reader that is owed nothing. The caller holds mu.
func (h *Hub) head() message.Cursor {
	return message.Cursor{Epoch: h.state.Epoch(), Seq: h.state.Head}
}

// Deliver shows a commit to readers, and wakes the subscriptions that were waiting for it.
func (h *Hub) Deliver(commit *state.Commit) {
	epoch := message.Cursor{Epoch: commit.State.Epoch()}
	for i := range commit.Messages {
		h.items = append(h.items, newItem(&commit.Messages[i], epoch))
	}
	h.noteErasures(commit)
	h.show(commit.State)
	h.erase(&commit.Erasures)
	for _, w := range h.woken {
		w.Wake()
	}
	clear(h.items)
	clear(h.woken)
	h.items, h.woken = h.items[:0], h.woken[:0]
}

// show moves the items into the tail, the feeds and the snapshots, and gathers whom to wake.
// It keeps to the tail's budget after each, so a batch for very many feeds makes no more links than that holds.
func (h *Hub) show(after history.State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seq, began := h.state.Head, h.tail.position
	defer h.feeds.showAll()
	for _, it := range h.items {
		if it.quiet {
			it.Position = h.snapshots.Get(it.Subject).Position
		} else {
			h.tail.position++
			it.Position = h.tail.position
			if h.tail.evicted > began {
				h.feeds.hideMissed(it.Subject, began)
			}
			h.woken = h.feeds.route(it, seq, h.woken)
		}
		seq = max(seq, it.Seq)

		it.cost = int32(itemCost + it.ownBytes() + linkCost*cap(it.links))
		if it.retained {
			it.cost += int32(h.snapshots.Put(&it.Version))
		}
		h.tail.push(it)
		h.tail.trim(h.settle)
	}
	h.state = after
}

func (h *Hub) settle(evicted *item) {
	if !evicted.retained {
		return
	}
	h.snapshots.Settle(&evicted.Version)
	if !evicted.followed() {
		h.snapshots.Pack(&evicted.Version)
	}
}
