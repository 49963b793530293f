package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
)

// A chore is work that a gateway repeats while it runs.
type chore struct {
	name     string
	interval time.Duration
	step     choreStep
}

// A choreStep does a bounded piece of a chore, and reports whether the next should follow at once.
type choreStep func(ctx context.Context, now int64) (more bool, err error)

func (g *Gateway) chores() []chore {
	return []chore{
		{"sync", 500 * time.Millisecond, func(context.Context, int64) (bool, error) { return false, g.store.Sync() }},
		{"enforce retention", sweepInterval, g.whenCaughtUp((&retention{gateway: g}).step)},
		{"forget requests", time.Minute, (&requestSweep{gateway: g}).step},
		{"forget idempotency keys", time.Second, g.forgetKeys},
		(&expiredSweep{gateway: g}).chore(),
		{"log losses", time.Second, func(context.Context, int64) (bool, error) {
			g.dispatcher.logDropped(g.log)
			return false, nil
		}},
		{"forget pages", pagesLife, g.pages.forget},
		{"watch the disk", diskInterval, g.watchDisk},
		{"report presence", presenceInterval, g.reporter.step},
		{"reclaim disk space", time.Second, (&reclaimer{gateway: g}).step},
	}
}

// whenCaughtUp holds a step back until this node knows the members of today, and so their policy.
func (g *Gateway) whenCaughtUp(step choreStep) choreStep {
	caughtUp := false
	return func(ctx context.Context, now int64) (more bool, err error) {
		if caughtUp {
			return step(ctx, now)
		}
		err = g.Sync(ctx)
		caughtUp = err == nil
		return caughtUp, err
	}
}

func (c chore) repeat(ctx context.Context) error {
	ticker := time.NewTicker(c.interval)
	defer ticker.Stop()
	for more := false; ctx.Err() == nil; {
		if !more {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return nil
			}
		}
		var err error
		if more, err = c.step(ctx, clock.Millis()); err != nil && !stopped(err) {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// reclaimer gives the disk space of deleted data back, using at most a tenth of the time.
type reclaimer struct {
	gateway *Gateway
	due     int64
}

func (r *reclaimer) step(ctx context.Context, now int64) (more bool, err error) {
	g := r.gateway
	g.mu.RLock()
	wanted := g.state.Bytes + int64(g.state.Keys)*history.KeyBytes + g.snapshots.Bytes()
	g.mu.RUnlock()
	if now < r.due {
		return false, nil
	}
	const recordBytes = 128 // a pending message may have a record of its own
	n, consumers := g.ConsumerTotals()
	err = g.store.Reclaim(ctx, wanted+consumers.Bytes+recordBytes*(int64(n)+int64(consumers.Pending+consumers.InFlight)))
	r.due = now + 10*(clock.Millis()-now)
	return false, err
}
