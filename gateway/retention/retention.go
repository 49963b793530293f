// Package retention removes what the policy no longer keeps. Nothing expires by itself: sweeps
// look at the clock and the policy, and propose entries with explicit bounds, each small enough
// not to hold up the publishes beside it.
package retention

import (
	"context"
	"log/slog"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/subject"
)

const (
	sweepInterval = 200 * time.Millisecond
	sweepStep     = 2048 // messages, subjects or keys in one entry
)

// A Node is what the sweeps look at and propose to.
type Node struct {
	Journal journal.Journal
	Store   *history.Store
	Hub     *fanout.Hub
	Policy  *policy.Live
	Tenants *tenant.Table
	Log     *slog.Logger

	// Consumers lends them out between two batches.
	Consumers func(func(consumer.Engine))
	// Deletion returns the item that deletes a subject's snapshot.
	Deletion func(subject.Subject) entry.Item
	// Released is called when snapshots have given memory back without an entry.
	Released func()
}

// Tasks returns the work that the node must repeat.
func (n *Node) Tasks() []task.Task {
	expiredInterval := min(max(n.Policy.Own().MaxAge/4, sweepInterval), 10*time.Minute)
	return []task.Task{
		{Name: "enforce retention", Interval: sweepInterval, Step: n.whenCaughtUp((&enforcer{node: n}).step)},
		{Name: "fold trim marks", Interval: sweepInterval, Step: n.whenCaughtUp((&foldSweep{node: n, keep: maxEmptySubjects}).step)},
		{Name: "forget idle tenants", Interval: time.Second, Step: n.tidyTenants},
		{Name: "release expired snapshots", Interval: sweepInterval, Step: (&releaseSweep{node: n}).step},
		{Name: "forget expired snapshots", Interval: expiredInterval, Step: n.whenCaughtUp((&expiredSweep{node: n}).step)},
		{Name: "forget requests", Interval: time.Minute, Step: (&requestSweep{node: n}).step},
		{Name: "forget reports", Interval: time.Second, Step: n.whenCaughtUp(n.forgetReports)},
		{Name: "forget what was superseded", Interval: time.Minute, Step: (&supersededSweep{node: n}).step},
		{Name: "forget idempotency keys", Interval: time.Second, Step: n.forgetKeys},
		{Name: "reclaim disk space", Interval: time.Second, Step: (&reclaimer{node: n}).step},
	}
}

// whenCaughtUp holds a step back until this node knows the members of today, and so their policy.
func (n *Node) whenCaughtUp(step task.Step) task.Step {
	caughtUp := false
	return func(ctx context.Context, now int64) (more bool, err error) {
		if caughtUp {
			return step(ctx, now)
		}
		err = n.Journal.Sync(ctx)
		caughtUp = err == nil
		return caughtUp, err
	}
}

// between runs f between two batches, when the store, the hub and the tenants agree.
func (n *Node) between(f func()) {
	n.Consumers(func(consumer.Engine) { f() })
}

func (n *Node) tidyTenants(context.Context, int64) (more bool, _ error) {
	n.Tenants.Tidy(time.Now())
	return false, nil
}

func (n *Node) commit(ctx context.Context, e entry.Entry) (entry.Outcome, error) {
	return journal.Commit(ctx, n.Journal, e)
}

func (n *Node) forgetKeys(ctx context.Context, now int64) (more bool, err error) {
	before := n.Hub.State()
	if !before.KeysDue(now) {
		return false, nil
	}
	_, err = n.commit(ctx, entry.ForgetKeys{Time: now, Limit: sweepStep})
	after := n.Hub.State()
	return after.KeysDue(now), err
}
