// Package gateway is a node as its listeners see it. It checks what callers ask for, proposes
// the entries to a journal, and passes each commit of the state machine on to subscriptions
// and workers. It knows no HTTP and no socket.
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/gateway/retention"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Gateway serves publishers and subscribers from one store.
type Gateway struct {
	Publisher   *Publisher
	Reader      *Reader
	Views       *view.Views
	Consumers   *Consumers
	Reports     *Reports
	Sources     *Sources
	Erasures    *Erasures
	Revocations *revocation.Table
	Rights      *rights.Authority
	Counters    *Counters
	Usage       *Usage
	Presence    *presence.Reporter

	*parts
	drops *dropLog
}

// parts are what the types of this package share.
type parts struct {
	config      *config.Config // the server's own, to be read at each use
	log         *slog.Logger
	store       *history.Store
	journal     journal.Journal
	hub         *fanout.Hub
	dispatcher  *dispatch.Dispatcher
	directory   *dispatch.Directory
	inspector   *inspector
	policy      *policy.Live
	capacity    *capacity
	tenants     *tenant.Table
	usage       *Usage
	rights      *rights.Authority
	revocations *revocation.Table
	cluster     journal.Replicated // nil on a single node
}

// OpenAlone is [Open] for a single node, which begins a new epoch with each start.
func OpenAlone(cfg *config.Config, store *history.Store, log *slog.Logger) (*Gateway, error) {
	if err := store.BeginEpoch(history.NewEpochID(), cfg.Delivery, nil); err != nil {
		return nil, fmt.Errorf("begin an epoch: %w", err)
	}
	g, err := Open(cfg, store, journal.Local(), log)
	if err != nil {
		return nil, err
	}
	if store.State().Level < member.Newest {
		if _, err := g.apply([]entry.Entry{entry.Raise{Level: member.Newest}}); err != nil {
			return nil, err
		}
	}
	// No connection has outlived the last run, so no client may see what one held.
	for g.inspector.machine.LeasesDue() != message.Never {
		sweeps := make([]entry.Entry, 32) // which share a sync
		for i := range sweeps {
			sweeps[i] = g.Presence.Sweep()
		}
		if _, err := g.apply(sweeps); err != nil {
			return nil, err
		}
	}
	// Nor has a worker, so nothing need wait for its timeout.
	var leaves []entry.Entry
	for id, c := range g.inspector.machine.Consumers().All() {
		if c.Counts().InFlight > 0 {
			leaves = append(leaves, entry.Leave{Consumer: id, Time: clock.Millis()})
		}
	}
	// Nor need a publish miss a consumer whose template has changed.
	changes, _ := g.templateChanges("", math.MaxInt32)
	for group := range slices.Chunk(append(leaves, changes...), 4096) {
		if _, err := g.apply(group); err != nil {
			return nil, err
		}
	}
	if err := g.finishErasures(); err != nil {
		return nil, err
	}
	return g, nil
}

// Open loads what is kept in memory of a store that j continues. Nothing that is published
// takes effect until [Gateway.Run] is called.
func Open(cfg *config.Config, store *history.Store, j journal.Journal, log *slog.Logger) (_ *Gateway, err error) {
	stored := store.State()
	p := &parts{config: cfg, log: log, store: store, journal: j, policy: policy.NewLive(policy.Of(*cfg), stored.Members)}
	g := &Gateway{parts: p, drops: &dropLog{log: log}, Counters: NewCounters(), Revocations: revocation.NewTable(j)}

	p.usage = newUsage(j)
	g.Usage, p.revocations = p.usage, g.Revocations
	p.cluster, _ = j.(journal.Replicated)
	p.rights = rights.New(j, log)
	g.Rights = p.rights
	p.hub = fanout.NewHub(store, stored, int64(cfg.Limits.TailBytes), &g.Counters.Counters)
	p.tenants = tenant.NewTable(store, p.policy.Load().Budgets)
	if err := cmp.Or(store.Snapshots(p.restoreSnapshot), p.countTenants()); err != nil {
		return nil, fmt.Errorf("load snapshots and tenants: %w", err)
	}
	p.dispatcher = dispatch.New(j)
	machine, err := state.Load(store, state.Node{Latest: p.hub, Revocations: g.Revocations, Local: p.dispatcher.Local})
	if err != nil {
		return nil, err
	}
	p.directory = dispatch.NewDirectory(machine.Consumers())
	p.inspector = &inspector{store: store, journal: j, machine: machine}
	p.inspector.summarize()
	p.capacity = newCapacity(cfg, store, p.hub, log)

	g.Publisher = &Publisher{parts: p}
	g.Publisher.countsPaused.Store(stored.HistoryPaused())
	g.Views = view.New(p.hub, &g.Counters.Counters, p.usage, int64(cfg.Limits.QueryBytes))
	shared := func() bool { return p.hub.State().Level >= member.Shared }
	g.Presence = presence.NewReporter(j, presence.Options{Users: cfg.Presence, Alone: !cfg.Cluster.Enabled(), Shared: shared})
	g.Presence.Expect(machine.LeasesDue())
	g.Reader = &Reader{parts: p, views: g.Views, presence: g.Presence}
	g.Consumers = &Consumers{parts: p, publisher: g.Publisher}
	g.Reports = newReports(p)
	g.Erasures = newErasures(p, g.Views)
	g.Sources = &Sources{parts: p, publisher: g.Publisher}
	return g, nil
}

// restoreSnapshot gives the hub a stored snapshot. The store does not say what that replaced. After a start,
// an older value can come only from history, but in a cluster the reader of another node may still have one.
func (p *parts) restoreSnapshot(m *message.Message) {
	p.tenants.RestoreSnapshot(m.Subject)
	p.hub.Restore(m, m.ExpiresAt != 0 && (p.config.Cluster.Enabled() || p.store.HasOther(m.Subject, m.Seq)))
}

// Run applies entries and enforces retention until ctx ends and every accepted entry
// has been answered, or until the store or the journal fails.
func (g *Gateway) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return g.journal.Run(applying, g.apply) })
	left := make(chan struct{})
	group.Go(func() error {
		defer close(left)
		return g.Presence.Run(ctx)
	})
	group.Go(func() error {
		defer stopApplying()
		g.dispatcher.Run(ctx)
		<-left
		return nil
	})
	group.Go(func() error {
		g.Views.Run(ctx)
		return nil
	})
	group.Go(func() error {
		g.rights.Run(ctx)
		return nil
	})
	group.Go(func() error { return g.Erasures.run(ctx) })
	for _, t := range g.tasks() {
		group.Go(func() error { return t.Repeat(ctx) })
	}
	return group.Wait()
}

// apply is the gateway's [journal.Apply]. The machine makes the entries durable, and only
// then does any reader, worker or publisher learn of them.
func (g *Gateway) apply(entries []entry.Entry) ([]entry.Outcome, error) {
	g.inspector.mu.Lock()
	defer g.inspector.mu.Unlock()
	began := time.Now()
	commit, err := g.inspector.machine.Apply(entries)
	if err != nil {
		return nil, err
	}
	g.Counters.count(commit, time.Since(began))
	g.show(commit)
	return commit.Outcomes, nil
}

func (g *Gateway) show(commit *state.Commit) {
	g.Publisher.countsPaused.Store(commit.State.HistoryPaused())
	if commit.MembersChanged {
		g.policy.Adopt(commit.State.Members)
		g.tenants.SetLimits(g.policy.Load().Budgets)
	}
	g.tenants.Show(commit, time.Now())
	g.rights.Show(commit.Rechecks)
	g.hub.Deliver(commit)
	g.capacity.measureSubjects()
	g.capacity.storedKeys.Store(int64(commit.State.Keys))
	g.directory.Show(&commit.Consumers)
	urgentClaims := g.dispatcher.Show(&commit.Consumers, g.inspector.machine.Consumers())
	g.yieldToFleet(urgentClaims)
	g.Reports.watchers.wake(commit.Consumers.Reported)
	g.Presence.Expect(g.inspector.machine.LeasesDue())
	g.drops.add(commit.Consumers.Dropped)
	g.Erasures.show(&commit.Erasures)
}

func (g *Gateway) tasks() []task.Task {
	sweeps := &retention.Node{
		Journal: g.journal, Store: g.store, Hub: g.hub, Policy: g.policy, Tenants: g.tenants, Log: g.log,
		Consumers: g.inspector.look,
		Deletion:  func(name subject.Subject) entry.Item { return g.Publisher.item(name, &message.Draft{Deleted: true}) },
		Released:  g.capacity.measureSubjects,
	}
	syncStore := func(context.Context, int64) (more bool, _ error) { return false, g.store.Sync() }
	return append(sweeps.Tasks(), g.hub.Task(), g.usage.task(), (&rewriter{parts: g.parts}).task(),
		task.Task{Name: "sync", Interval: 500 * time.Millisecond, Step: syncStore},
		task.Task{Name: "tidy the consumers", Interval: tidyInterval, Step: g.inspector.tidy},
		task.Task{Name: "follow the templates", Interval: 200 * time.Millisecond, Step: (&templateSweep{parts: g.parts}).step},
		task.Task{Name: "log losses", Interval: time.Second, Step: g.drops.write},
		task.Task{Name: "watch the disk", Interval: diskInterval, Step: g.capacity.watchDisk},
	)
}

// Sync returns once this node has applied all that any node had acknowledged before the call.
func (g *Gateway) Sync(ctx context.Context) error {
	return g.journal.Sync(ctx)
}

// Users is what a node's connections ask and tell about their users.
type Users struct {
	*revocation.Table
	*presence.Reporter
}

// Users returns those of g.
func (g *Gateway) Users() Users {
	return Users{g.Revocations, g.Presence}
}

// Seq returns the seq of the newest guaranteed message.
func (g *Gateway) Seq() uint64 {
	return g.hub.State().Head
}

// ResumeRetention ends a pause. It checks no grant.
func (g *Gateway) ResumeRetention(ctx context.Context) error {
	_, err := journal.Commit(ctx, g.journal, entry.ResumeRetention{})
	return err
}

// RetentionPaused reports whether retention leaves some data alone.
func (g *Gateway) RetentionPaused() bool {
	return g.hub.State().Pause != history.Pause{}
}
