package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
)

// An inspector looks at the state machine's consumers between its batches. No copy of them is kept for
// admins, since a publish would have to update one for each consumer that it reaches.
type inspector struct {
	store   *history.Store
	journal journal.Journal

	mu      sync.Mutex // held while the machine applies
	machine *state.Machine

	summary  atomic.Pointer[consumer.Summary]
	applying stopwatch
}

// look lends f the consumers. It holds up the next batch, so f must do little.
func (in *inspector) look(f func(consumer.Engine)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	f(in.machine.Consumers())
}

// lend is look for the whole machine.
func (in *inspector) lend(f func(*state.Machine)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	f(in.machine)
}

// read is look with the consumers' records.
func (in *inspector) read(f func(consumer.Engine, history.Records)) (err error) {
	in.look(func(consumers consumer.Engine) {
		err = in.store.View(func(records history.Records) { f(consumers, records) })
	})
	return err
}

// statuses returns those of the consumers with the given ids that still exist. Nothing happens to
// a consumer without a worker until someone asks, so it first brings each up to now.
func (in *inspector) statuses(ctx context.Context, ids []uint64) (all []consume.Consumer, _ error) {
	const (
		atOnce   = 64
		patience = 5 * time.Second // a consumer that is busy all the time is shown as it is
	)
	now, deadline := clock.Millis(), time.Now().Add(patience)
	for ids := range slices.Chunk(ids, atOnce) {
		for {
			found, claims, err := in.snapshot(ids, now)
			if err != nil {
				return nil, err
			}
			if len(claims) == 0 || time.Now().After(deadline) {
				all = append(all, found...)
				break
			}
			if err := in.commit(ctx, claims); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// snapshot returns the statuses as they are, and a claim for each that is stale.
func (in *inspector) snapshot(ids []uint64, now int64) (found []consume.Consumer, claims []entry.Claim, err error) {
	err = in.read(func(consumers consumer.Engine, records history.Records) {
		for _, id := range ids {
			c := consumers.Find(id)
			if c == nil {
				continue
			}
			status, stale := c.Status(records, now)
			if found = append(found, status); stale {
				claims = append(claims, entry.Claim{Consumer: id, Time: now})
			}
		}
	})
	return found, claims, err
}

// commit waits for the claims a few at a time, so that no group has much work.
func (in *inspector) commit(ctx context.Context, claims []entry.Claim) error {
	for claims := range slices.Chunk(claims, 8) {
		if err := journal.CommitAll(ctx, in.journal, claims); err != nil && !errors.Is(err, consumer.ErrGone) {
			return err
		}
	}
	return nil
}

// summarize renews the summary, and returns it.
func (in *inspector) summarize() (s consumer.Summary) {
	in.look(func(consumers consumer.Engine) { s = consumers.Summary() })
	in.summary.Store(&s)
	return s
}

// tidyInterval is about how late a delayed message can be.
const tidyInterval = 50 * time.Millisecond

// tidy is the step of a task.
func (in *inspector) tidy(ctx context.Context, now int64) (more bool, err error) {
	if due := in.summarize().Due; due == 0 || due > now {
		return false, nil
	}
	_, err = journal.Commit(ctx, in.journal, entry.Tidy{Time: now})
	return err == nil, err
}
