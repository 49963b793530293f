package gateway

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/gateway/retention"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Run applies entries and enforces retention until ctx ends and every accepted entry
// has been answered, or until the store or the journal fails.
func (g *Gateway) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return g.journal.Run(applying, g.apply) })
	leased, endLease := context.WithCancel(context.WithoutCancel(ctx))
	sending, endSending := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		defer endSending()
		g.outgoing.Run(ctx)
		return nil
	})
	group.Go(func() error {
		defer endLease()
		g.MQTT.run(sending)
		return nil
	})
	left := make(chan struct{})
	group.Go(func() error {
		defer close(left)
		return g.Presence.Run(leased)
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
	g.inspector.applying.start(began)
	commit, err := g.inspector.machine.Apply(entries)
	g.inspector.applying.stop()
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
	g.yieldToFleet(urgentClaims + g.outgoing.Show(commit, g.inspector.machine))
	g.Reports.watchers.wake(commit.Consumers.Reported)
	g.Presence.Expect(g.inspector.machine.LeasesDue())
	g.MQTT.show(commit.Detached, g.inspector.machine.Sessions())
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
	return append(append(sweeps.Tasks(), (&queueSweep{parts: g.parts}).tasks()...), g.hub.Task(), g.usage.task(), (&rewriter{parts: g.parts}).task(),
		task.Task{Name: "sync", Interval: 500 * time.Millisecond, Step: syncStore},
		task.Task{Name: "tidy the consumers", Interval: tidyInterval, Step: g.inspector.tidy},
		task.Task{Name: "follow the templates", Interval: 200 * time.Millisecond, Step: (&templateSweep{parts: g.parts}).step},
		task.Task{Name: "log losses", Interval: time.Second, Step: g.drops.write},
		task.Task{Name: "watch the disk", Interval: diskInterval, Step: g.capacity.watchDisk},
	)
}
