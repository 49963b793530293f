package gateway

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
)

// OpenAlone is [Open] for a single node, which begins a new epoch with each start.
func OpenAlone(settings *config.Live, store *history.Store, log *slog.Logger) (*Gateway, error) {
	if err := store.BeginEpoch(history.NewEpochID(), settings.Load().Delivery, nil); err != nil {
		return nil, fmt.Errorf("begin an epoch: %w", err)
	}
	g, err := Open(settings, store, journal.Local(), log)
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
		if c.Counts().InFlight > 0 && !c.Definition().ForMQTT() {
			leaves = append(leaves, entry.Leave{Consumer: id, Time: clock.Millis()})
		}
	}
	// Nor need a publish miss a consumer whose template has changed.
	changes, _ := g.templateChanges(settings.Load().Templates, "", math.MaxInt32)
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
func Open(settings *config.Live, store *history.Store, j journal.Journal, log *slog.Logger) (_ *Gateway, err error) {
	cfg, stored := settings.Load(), store.State()
	p := &parts{config: settings, log: log, store: store, journal: j, policy: policy.NewLive(policy.Of(*cfg), stored.Members)}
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
	p.dispatcher, p.outgoing = dispatch.New(j), dispatch.NewMQTT(j, store)
	machine, err := state.Load(store, state.Node{Latest: p.hub, Revocations: g.Revocations, Local: p.dispatcher.Local})
	if err != nil {
		return nil, err
	}
	p.directory = dispatch.NewDirectory(machine.Consumers())
	p.inspector = &inspector{store: store, journal: j, machine: machine}
	p.inspector.summarize()
	p.capacity = newCapacity(settings, store, p.hub, log)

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
	g.MQTT = newMQTT(p, g.Publisher, g.Presence)
	return g, nil
}

// restoreSnapshot gives the hub a stored snapshot. The store does not say what that replaced. After a start,
// an older value can come only from history, but in a cluster the reader of another node may still have one.
func (p *parts) restoreSnapshot(m *message.Message) {
	p.tenants.RestoreSnapshot(m.Subject)
	p.hub.Restore(m, m.ExpiresAt != 0 && (p.config.Load().Cluster.Enabled() || p.store.HasOther(m.Subject, m.Seq)))
}
