package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// MQTT is this node's side of the queues of MQTT sessions. It is shown each commit, proposes the entries
// that its connections call for, and reads the messages that they have been dealt.
//
// A connection has one exchange in the journal at a time, so the answers that come meanwhile share the next.
type MQTT struct {
	journal journal.Journal
	store   *history.Store

	mu       sync.Mutex             // guards the outgoings too; never held across I/O
	outgoing map[uint64]*Outgoing   // by session, the newest that is open or still has answers to pass on
	sending  map[*Outgoing]struct{} // those that may have something unsent
	groups   map[uint64]*reader     // by consumer
	links    *btree.BTreeG[link]
	lanes    [2]worklist[*reader]
	loads    worklist[*Outgoing]
	standard standardLog
	head     uint64      // the newest seq that it has been shown
	early    []*Outgoing // those that await a later one
	scratch  []uint64
	stopped  bool
}

// A worklist is what one goroutine has yet to look at.
type worklist[T any] struct {
	waiting []T
	arrived chan struct{}
}

func (l *worklist[T]) add(item T) {
	l.waiting = append(l.waiting, item)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// serve calls step whenever items have been added, until ctx ends.
func (l *worklist[T]) serve(ctx context.Context, step func()) {
	for ctx.Err() == nil {
		select {
		case <-l.arrived:
			step()
		case <-ctx.Done():
		}
	}
}

// NewMQTT returns one that proposes to j while it runs.
func NewMQTT(j journal.Journal, store *history.Store) *MQTT {
	m := &MQTT{
		journal: j, store: store, outgoing: map[uint64]*Outgoing{}, sending: map[*Outgoing]struct{}{}, groups: map[uint64]*reader{},
		links: btree.NewBTreeGOptions(link.less, btree.Options{NoLocks: true}),
	}
	m.lanes[normal].arrived, m.lanes[urgent].arrived, m.loads.arrived = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	return m
}

// Run works until ctx ends, and last passes on the answers that have come by then.
func (m *MQTT) Run(ctx context.Context) {
	const lastWords = time.Second
	var running sync.WaitGroup
	for which := range m.lanes {
		running.Go(func() { m.lanes[which].serve(ctx, func() { m.propose(ctx, which == urgent) }) })
	}
	running.Go(func() { m.loads.serve(ctx, m.loadWaiting) })
	running.Wait()

	proposals, used := m.stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	m.append(last, proposals)
	if used {
		_, _ = journal.Commit(last, m.journal, entry.Barrier{}) // behind all of them
	}
}

// stop closes all connections, and returns their last entries and whether there were any connections.
func (m *MQTT) stop() (proposals []proposal, used bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := slices.Collect(maps.Values(m.outgoing))
	for _, r := range slices.Concat(m.lanes[normal].waiting, m.lanes[urgent].waiting) {
		if r.outgoing != nil { // which a newer one may have replaced
			all = append(all, r.outgoing)
		}
	}
	for _, o := range all {
		o.close()
		if o.traffic != nil && o.traffic.owes() {
			proposals = append(proposals, o.exchange(clock.Millis()))
		}
	}
	m.stopped = true
	return proposals, len(all) > 0
}

// propose appends the entries that are due in one lane.
func (m *MQTT) propose(ctx context.Context, hurry bool) {
	l := &m.lanes[laneOf(hurry)]
	m.mu.Lock()
	now := clock.Millis()
	proposals := make([]proposal, 0, len(l.waiting))
	slices.SortFunc(l.waiting, func(a, b *reader) int { return cmp.Compare(a.consumer, b.consumer) }) // the order of their records
	for _, r := range l.waiting {
		r.queued[laneOf(hurry)] = false
		if !r.due() {
			continue
		}
		p := m.proposalFor(r, now)
		if hurry {
			p.entry = entry.Urgent{Entry: p.entry}
		}
		proposals = append(proposals, p)
	}
	l.waiting = nil
	m.mu.Unlock()
	m.append(ctx, proposals)
}

func laneOf(hurry bool) int {
	if hurry {
		return urgent
	}
	return normal
}

func (m *MQTT) append(ctx context.Context, proposals []proposal) {
	for _, p := range proposals {
		if err := m.journal.Append(ctx, p.entry, p.done); err != nil {
			p.done(entry.Outcome{Err: journal.ErrStopped})
		}
	}
}

func (m *MQTT) proposalFor(r *reader, now int64) proposal {
	if r.outgoing != nil {
		return r.outgoing.exchange(now)
	}
	r.proposing = true
	return proposal{entry: entry.MQTTShare{Consumer: r.consumer, Time: now}, done: func(outcome entry.Outcome) {
		m.mu.Lock()
		defer m.mu.Unlock()
		r.proposing, r.ready = false, r.ready && outcome.Err == nil
		m.enqueue(r)
	}}
}

// enqueue has Run look at a reader that has something to propose. The caller holds mu.
func (m *MQTT) enqueue(r *reader) {
	if which := laneOf(r.ready && r.urgent); !r.queued[which] && r.due() {
		r.queued[which] = true
		m.lanes[which].add(r)
	}
}

// consider sees to all that follows from a change of o. The caller holds mu.
func (m *MQTT) consider(o *Outgoing) {
	m.enqueue(&o.reader)
	o.wake()
	t := o.traffic
	if t != nil && !o.loading && t.needsLoading() {
		o.loading = true
		m.loads.add(o)
	}
	if o.proposing || t != nil && t.owes() {
		return
	}
	if t != nil && t.empty() {
		o.traffic = nil
	}
	if o.closed || o.traffic == nil {
		delete(m.sending, o)
	}
	if o.closed && m.outgoing[o.link.Session] == o {
		delete(m.outgoing, o.link.Session)
	}
}

// loadWaiting reads the messages that connections are to send next. One that many need is read once.
func (m *MQTT) loadWaiting() {
	const atOnce = 256
	m.mu.Lock()
	waiting := m.loads.waiting
	m.loads.waiting = nil
	m.mu.Unlock()
	for some := range slices.Chunk(waiting, atOnce) {
		m.load(some)
	}
}

func (m *MQTT) load(outgoing []*Outgoing) {
	slots := make([][]*slot, len(outgoing))
	var seqs []uint64
	m.mu.Lock()
	for i, o := range outgoing {
		if o.traffic != nil {
			slots[i] = o.traffic.toLoad()
		}
		for _, s := range slots[i] {
			seqs = append(seqs, s.Seq)
		}
	}
	m.mu.Unlock()

	slices.Sort(seqs)
	seqs = slices.Compact(seqs)
	found := make([]*push.Encoded, len(seqs))
	err := m.store.Messages(seqs, func(i int, stored *message.Message) bool {
		found[i] = new(push.Encode(stored, message.Cursor{}))
		return true
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	for i, o := range outgoing {
		if err != nil { // the store is closed or damaged, so the node stops
			o.close()
		}
		for _, s := range slots[i] {
			if at, _ := slices.BinarySearch(seqs, s.Seq); !o.closed && o.traffic != nil {
				o.traffic.load(s, found[at])
			}
		}
		o.loading = false
		m.consider(o)
	}
}
