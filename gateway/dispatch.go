package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A dispatcher is this node's side of the consumers. Apply tells it what has become
// durable, and it proposes the entries that its workers and its clock call for.
type dispatcher struct {
	journal Journal
	arrived chan struct{}

	mu       sync.Mutex // guards the desks and their workers too; never held across I/O
	byID     map[uint64]*desk
	byName   btree.Map[string, *desk]
	workers  map[uint64]*Worker
	waiting  []*desk           // those that may have something to propose
	defined  chan struct{}     // closed, and replaced, when a consumer is defined or removed
	unlogged map[string]uint64 // dropped and not yet logged, by consumer
	closed   bool
}

func newDispatcher(journal Journal) *dispatcher {
	return &dispatcher{
		journal: journal, arrived: make(chan struct{}, 1), defined: make(chan struct{}),
		byID: map[uint64]*desk{}, workers: map[uint64]*Worker{}, unlogged: map[string]uint64{},
	}
}

// local reports whether the workers of a claim are on this node.
func (d *dispatcher) local(e entry.Claim) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(e.Workers) > 0 && d.workers[e.Workers[0].ID] != nil
}

func (d *dispatcher) setDue(k *desk, due int64) {
	if due == k.due || d.closed {
		return
	}
	if k.due = due; k.timer != nil {
		k.timer.Stop()
	}
	if due != 0 {
		d.arm(k)
	}
}

// arm sets the timer. It checks when it rings, since the clock may have been set meanwhile.
func (d *dispatcher) arm(k *desk) {
	const longest = time.Minute
	due := k.due
	k.timer = time.AfterFunc(min(clock.Until(time.UnixMilli(due)), longest), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case k.due != due || d.closed:
		case k.overdue():
			d.consider(k)
		default:
			k.timer.Stop()
			d.arm(k)
		}
	})
}

func (k *desk) overdue() bool {
	return k.due != 0 && k.due <= clock.Millis()
}

// consider has run look at a desk, if it may have something to propose. The caller holds mu.
func (d *dispatcher) consider(k *desk) {
	calls := func(w *Worker) bool { return w.ending != nil || k.offers && w.hungry() }
	if k.queued || k.claiming || len(k.returns) == 0 && !slices.ContainsFunc(k.workers, calls) && !k.overdue() {
		return
	}
	k.queued = true
	d.waiting = append(d.waiting, k)
	select {
	case d.arrived <- struct{}{}:
	default:
	}
}

// run proposes entries until ctx ends, and last those for the workers that have gone by then.
func (d *dispatcher) run(ctx context.Context) {
	const lastWords = time.Second
	for ctx.Err() == nil {
		select {
		case <-d.arrived:
			d.propose(ctx, d.takeWaiting())
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	d.propose(last, d.close())
}

func (d *dispatcher) propose(ctx context.Context, proposals []proposal) {
	for _, p := range proposals {
		// This fails only as the gateway stops. A timeout then does what the entry would have.
		_ = d.journal.Append(ctx, p.entry, p.done)
	}
}

func (d *dispatcher) takeWaiting() (proposals []proposal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock.Millis()
	for _, k := range d.waiting {
		k.queued = false
		proposals = d.claim(d.giveBack(proposals, k, now), k, now)
	}
	d.waiting = nil
	return proposals
}

func (d *dispatcher) close() (proposals []proposal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, k := range d.byID {
		d.setDue(k, 0)
		proposals = d.giveBack(proposals, k, clock.Millis())
	}
	d.closed = true
	return proposals
}

// giveBack returns what was claimed and never sent, and what departed workers held.
func (d *dispatcher) giveBack(proposals []proposal, k *desk, now int64) []proposal {
	ignore := func(entry.Outcome) {}
	var leaves []proposal
	k.workers = slices.DeleteFunc(k.workers, func(w *Worker) bool {
		for len(w.outbox) > 0 && (w.ending != nil || w.outbox[0].returnBy <= now) {
			k.returns = append(k.returns, shift(&w.outbox).Receipt)
		}
		if w.ending == nil {
			return false
		}
		if delete(d.workers, w.id); w.held > 0 || k.claiming {
			leaves = append(leaves, proposal{entry: entry.Leave{Consumer: k.id, Time: now, Worker: w.id}, done: ignore})
		}
		return true
	})
	for _, r := range k.returns {
		proposals = append(proposals, proposal{entry: entry.Settle{Time: now, Answer: protocol.Answer{Verdict: protocol.Return, Receipt: r}}, done: ignore})
	}
	k.returns = nil
	return append(proposals, leaves...)
}

func (d *dispatcher) claim(proposals []proposal, k *desk, now int64) []proposal {
	const mostWorkers = 256
	e := entry.Claim{Consumer: k.id, Time: now}
	for _, w := range k.workers {
		if k.offers && w.hungry() && len(e.Workers) < mostWorkers {
			e.Workers = append(e.Workers, entry.Worker{ID: w.id, Limit: w.limit})
		}
	}
	if len(e.Workers) > 0 {
		k.workers = append(k.workers[1:], k.workers[0]) // so that messages that come one at a time are shared too
	} else if !k.overdue() {
		return proposals
	}

	k.claiming = true
	return append(proposals, proposal{entry: e, done: func(entry.Outcome) {
		d.mu.Lock()
		defer d.mu.Unlock()
		k.claiming = false
		d.consider(k)
	}})
}
