// Package gateway is the state machine of a node. It checks publishes, applies the
// entries that a journal has put in order, and tells each subscription what it is owed.
// It knows no HTTP and no socket.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/snapshot"
)

// A Gateway serves publishers and subscribers from one store.
type Gateway struct {
	Counters *Counters

	config  config.Config
	store   *history.Store
	journal Journal
	log     *slog.Logger
	policy  atomic.Pointer[policy.InForce]

	*tables
	dispatcher *dispatcher
	reporter   *reporter
	pages      pages
	woken      []Waker // scratch space of deliver

	countsPaused  atomic.Bool // a count limit would remove messages that retention must leave alone
	diskFull      atomic.Bool
	freeDisk      atomic.Int64
	snapshotBytes atomic.Int64

	// mu guards what readers see, all of which is durable if it needs to be.
	// It is never held across I/O.
	mu        sync.RWMutex
	state     history.State
	snapshots snapshot.Store
	tail      tail
	feeds     feeds
}

// tables are the parts of the stored state that apply keeps in memory. Except for the
// revocations, no other goroutine looks at them.
type tables struct {
	roster      *roster
	readings    map[string]*entry.Reading // by bridge
	attendance  attendance
	revocations *revocations
}

func loadTables(store *history.Store) (t *tables, err error) {
	t = &tables{attendance: attendance{}, revocations: newRevocations()}
	if t.roster, err = loadRoster(store); err != nil {
		return nil, fmt.Errorf("load consumers: %w", err)
	}
	if t.readings, err = store.Readings(); err != nil {
		return nil, fmt.Errorf("load bridges: %w", err)
	}
	if err := errors.Join(store.Presences(t.attendance.restore), store.Revocations(t.revocations.add)); err != nil {
		return nil, fmt.Errorf("load presence and revocations: %w", err)
	}
	return t, nil
}

// OpenAlone is [Open] for a single node, which begins a new epoch with each start.
func OpenAlone(cfg config.Config, store *history.Store, log *slog.Logger) (*Gateway, error) {
	if err := store.BeginEpoch(history.NewEpochID(), cfg.Delivery, nil); err != nil {
		return nil, fmt.Errorf("begin an epoch: %w", err)
	}
	g, err := Open(cfg, store, localJournal{NewQueue()}, log)
	if err != nil {
		return nil, err
	}
	var first []entry.Entry
	if g.state.Level < member.Newest {
		first = append(first, entry.Raise{Level: member.Newest})
	}
	// No worker has outlived the last run, so nothing need wait for its timeout.
	for id, c := range g.roster.byID {
		if c.Counts().InFlight > 0 {
			first = append(first, entry.Leave{Consumer: id, Time: clock.Millis()})
		}
	}
	if len(first) > 0 {
		_, err = g.apply(first)
	}
	return g, err
}

// Open loads what is kept in memory of a store that journal continues. Nothing that is published
// takes effect until [Gateway.Run] is called.
func Open(cfg config.Config, store *history.Store, journal Journal, log *slog.Logger) (*Gateway, error) {
	g := &Gateway{
		config: cfg, store: store, journal: journal, log: log, dispatcher: newDispatcher(journal),
		state: store.State(), tail: newTail(int64(cfg.Limits.TailBytes)),
	}
	err := store.Snapshots(func(m *message.Message) {
		g.snapshots.Restore(protocol.Encode(m, protocol.Cursor{}))
	})
	if err != nil {
		return nil, fmt.Errorf("load snapshots: %w", err)
	}
	if g.tables, err = loadTables(store); err != nil {
		return nil, err
	}
	g.adoptPolicy(g.state.Members)
	g.countsPaused.Store(g.state.HistoryPaused())
	g.Counters = NewCounters()
	g.snapshotBytes.Store(g.subjectMemory())
	g.reporter = &reporter{gateway: g, connections: map[string]int{}, changed: map[string]struct{}{}, others: len(g.attendance) > 0}
	_, _ = g.watchDisk(context.Background(), 0) // its chore acts on the same again
	g.dispatcher.showAll(g.roster)
	return g, nil
}

// Run applies entries and enforces retention until ctx ends and every accepted entry
// has been answered, or until the store or the journal fails.
func (g *Gateway) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return g.journal.Run(applying, g.apply) })
	group.Go(func() error {
		defer stopApplying()
		g.dispatcher.run(ctx)
		return nil
	})
	for _, c := range g.chores() {
		group.Go(func() error { return c.repeat(ctx) })
	}
	return group.Wait()
}

// Sync returns once this node has applied all that any node had acknowledged before the call.
func (g *Gateway) Sync(ctx context.Context) error {
	return g.journal.Sync(ctx)
}

// Seq returns the seq of the newest guaranteed message.
func (g *Gateway) Seq() uint64 {
	return g.currentState().Head
}

// commit passes e through the journal and waits for its outcome. If ctx ends first, e may still take effect.
func (g *Gateway) commit(ctx context.Context, e entry.Entry) (entry.Outcome, error) {
	done := make(chan entry.Outcome, 1)
	if err := g.journal.Append(ctx, e, func(o entry.Outcome) { done <- o }); err != nil {
		return entry.Outcome{}, err
	}
	select {
	case outcome := <-done:
		return outcome, outcome.Err
	case <-ctx.Done():
		return entry.Outcome{}, ctx.Err()
	}
}

// head returns the cursor of a reader that is owed nothing. The caller holds mu.
func (g *Gateway) head() protocol.Cursor {
	return protocol.Cursor{Epoch: g.state.Epoch(), Seq: g.state.Head}
}

func (g *Gateway) currentState() history.State {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.state
}

// judge returns why a client's cursor is no place in this history, or nothing if it is one.
func judge(state *history.State, c protocol.Cursor) protocol.Code {
	switch {
	case state.Lineage.Delivery == message.Standard:
		return protocol.NoHistory
	case !state.Knows(c.Epoch, c.Seq) || c.Trims > state.Trims:
		return protocol.UnknownCursor
	default:
		return ""
	}
}

var errStopped = protocol.Errorf(protocol.Unavailable, "the server is stopping or has lost its cluster, so the outcome is unknown; retry shortly, with the same idempotency key if there was one")

// stopped reports whether err only says that the gateway is stopping.
func stopped(err error) bool {
	return errors.Is(err, errStopped) || errors.Is(err, context.Canceled)
}
