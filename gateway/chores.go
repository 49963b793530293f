package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/history"
)

// A chore is work that a gateway repeats while it runs.
type chore struct {
	name     string
	interval time.Duration
	step     func(ctx context.Context, now int64) (more bool, err error)
}

func (g *Gateway) chores() []chore {
	chores := []chore{
		{"sync", 500 * time.Millisecond, func(context.Context, int64) (bool, error) { return false, g.store.Sync() }},
		{"trim history", sweepInterval, (&floorSweep{gateway: g}).step},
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
	for _, rule := range g.config.Subjects {
		if rule.MaxAge > 0 {
			chores = append(chores, chore{"trim subjects", sweepInterval, (&ageSweep{gateway: g, rule: rule}).step})
		}
		if rule.SnapshotTTL > 0 {
			chores = append(chores, chore{"expire snapshots", sweepInterval, (&snapshotSweep{gateway: g, rule: rule}).step})
		}
	}
	return chores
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
		if more, err = c.step(ctx, time.Now().UnixMilli()); err != nil && !stopped(err) {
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
	r.due = now + 10*(time.Now().UnixMilli()-now)
	return false, err
}
