// Package dispatch hands the messages of consumers to the workers on this node. It claims
// messages for them through the journal, and gives back what they were never sent.
package dispatch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fifo"
)

// A Dispatcher is this node's side of the consumers. It is shown each commit, and it
// proposes the entries that its workers and its clock call for.
type Dispatcher struct {
	journal journal.Journal

	mu      sync.Mutex               // guards the views and their workers too; never held across I/O
	views   map[uint64]*consumerView // of the consumers that have a worker here
	byQueue map[uint64]map[*consumerView]struct{}
	workers map[uint64]*Worker
	loaded  map[*Worker]struct{} // those that may have something in their outbox
	lanes   [2]lane
	scratch []uint64
	closed  bool
}

// A lane is the views that may have something to propose. Urgent claims have one of their own, so that they never wait for others.
type lane struct {
	waiting []*consumerView
	arrived chan struct{}
}

// The lanes.
const (
	normal = iota
	urgent
)

type proposal struct {
	entry entry.Entry
	done  func(entry.Outcome)
}

// New returns a dispatcher that proposes to j while it runs.
func New(j journal.Journal) *Dispatcher {
	return &Dispatcher{
		journal: j, lanes: [2]lane{{arrived: make(chan struct{}, 1)}, {arrived: make(chan struct{}, 1)}},
		views: map[uint64]*consumerView{}, byQueue: map[uint64]map[*consumerView]struct{}{},
		workers: map[uint64]*Worker{}, loaded: map[*Worker]struct{}{},
	}
}

// CountWorkers returns how many clients' workers a consumer has on this node.
func (d *Dispatcher) CountWorkers(id uint64) (n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if v := d.views[id]; v != nil {
		for _, w := range v.workers {
			if w.joined && w.ending == nil && !w.Settings.HasSink() {
				n++
			}
		}
	}
	return n
}

// Local reports whether the workers of a claim are on this node.
func (d *Dispatcher) Local(e entry.Claim) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(e.Workers) > 0 && d.workers[e.Workers[0].ID] != nil
}

func (d *Dispatcher) setDue(v *consumerView, due int64) {
	if due == v.due || d.closed {
		return
	}
	v.due = due
	if v.timer != nil {
		v.timer.Stop()
	}
	if due != 0 {
		d.arm(v)
	}
}

// arm sets the timer. It checks when it rings, since the clock may have been set meanwhile.
func (d *Dispatcher) arm(v *consumerView) {
	const longest = time.Minute
	due := v.due
	v.timer = time.AfterFunc(min(clock.Until(time.UnixMilli(due)), longest), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case v.due != due || d.closed:
		case v.overdue():
			d.consider(v)
		default:
			v.timer.Stop()
			d.arm(v)
		}
	})
}

func (v *consumerView) overdue() bool {
	return v.due != 0 && v.due <= clock.Millis()
}

// consider has Run look at a consumerView, if it may have something to propose. The caller holds mu.
func (d *Dispatcher) consider(v *consumerView) {
	hungry := slices.ContainsFunc(v.workers, (*Worker).hungry)
	if hungry && v.urgent {
		d.enqueue(v, urgent)
	}
	ended := func(w *Worker) bool { return w.ending != nil }
	if len(v.returns) > 0 || slices.ContainsFunc(v.workers, ended) || !v.claiming[urgent] && (hungry && !v.urgent || v.overdue()) {
		d.enqueue(v, normal)
	}
}

func (d *Dispatcher) enqueue(v *consumerView, which int) {
	if v.queued[which] || v.claiming[which] {
		return
	}
	l := &d.lanes[which]
	v.queued[which], l.waiting = true, append(l.waiting, v)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// Run proposes entries until ctx ends, and last those for the workers that have gone by then.
func (d *Dispatcher) Run(ctx context.Context) {
	const lastWords = time.Second
	var running sync.WaitGroup
	for which := range d.lanes {
		running.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-d.lanes[which].arrived:
					d.propose(ctx, d.takeWaiting(which))
				case <-ctx.Done():
				}
			}
		})
	}
	running.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	d.propose(last, d.close())
}

func (d *Dispatcher) propose(ctx context.Context, proposals []proposal) {
	for _, p := range proposals {
		// This fails only as the gateway stops. A timeout then does what the entry would have.
		_ = d.journal.Append(ctx, p.entry, p.done)
	}
}

func (d *Dispatcher) takeWaiting(which int) (proposals []proposal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, l := clock.Millis(), &d.lanes[which]
	slices.SortFunc(l.waiting, func(a, b *consumerView) int { return cmp.Compare(a.id, b.id) }) // the order of their records, and mostly of their memory
	for _, v := range l.waiting {
		v.queued[which] = false
		if which == normal {
			proposals = d.giveBack(proposals, v, now)
		}
		if len(v.workers) > 0 {
			proposals = d.claim(proposals, v, which, now)
		} else {
			d.forget(v)
		}
	}
	l.waiting = nil
	return proposals
}

func (d *Dispatcher) close() (proposals []proposal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, v := range d.views {
		d.setDue(v, 0)
		proposals = d.giveBack(proposals, v, clock.Millis())
	}
	d.closed = true
	return proposals
}

// giveBack returns what was claimed and never sent, and what departed workers held.
func (d *Dispatcher) giveBack(proposals []proposal, v *consumerView, now int64) []proposal {
	ignore := func(entry.Outcome) {}
	var leaves []proposal
	v.workers = slices.DeleteFunc(v.workers, func(w *Worker) bool {
		for len(w.outbox) > 0 && (w.ending != nil || w.outbox[0].returnBy <= now) {
			v.returns = append(v.returns, fifo.Pop(&w.outbox).Receipt)
		}
		if w.ending == nil {
			return false
		}
		delete(d.workers, w.id)
		delete(d.loaded, w)
		if w.held > 0 || v.claiming[normal] || v.claiming[urgent] {
			leaves = append(leaves, proposal{entry: entry.Leave{Consumer: v.id, Time: now, Worker: w.id}, done: ignore})
		}
		return true
	})
	for _, r := range v.returns {
		proposals = append(proposals, proposal{entry: entry.Settle{Time: now, Answer: consume.Answer{Verdict: consume.Return, Receipt: r}}, done: ignore})
	}
	v.returns = nil
	return append(proposals, leaves...)
}

func (d *Dispatcher) claim(proposals []proposal, v *consumerView, which int, now int64) []proposal {
	const maxWorkers = 256
	e := entry.Claim{Consumer: v.id, Time: now}
	for _, w := range v.workers {
		if w.hungry() && len(e.Workers) < maxWorkers {
			e.Workers = append(e.Workers, entry.Worker{ID: w.id, Limit: w.limit})
		}
	}
	if len(e.Workers) > 0 {
		v.workers = append(v.workers[1:], v.workers[0]) // so that messages that come one at a time are shared too
	} else if which == urgent || !v.overdue() {
		return proposals
	}

	v.claiming[which] = true
	proposed := entry.Entry(e)
	if which == urgent {
		proposed = entry.Urgent{Entry: e}
	}
	return append(proposals, proposal{entry: proposed, done: func(entry.Outcome) {
		d.mu.Lock()
		defer d.mu.Unlock()
		v.claiming[which] = false
		d.consider(v)
	}})
}
