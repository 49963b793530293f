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
	err = g.store.Reclaim(ctx, wanted)
	r.due = now + 10*(time.Now().UnixMilli()-now)
	return false, err
}
