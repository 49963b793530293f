package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/internal/fair"
)

// Usage shares a node's time among payers, and measures what each asks for.
type Usage struct {
	fair.Meter
	scans, routing *fair.Turns
	journal        journal.Journal
}

func newUsage(j journal.Journal) *Usage {
	u := &Usage{scans: fair.ProcessorTurns(), routing: fair.NewTurns(1), journal: j}
	u.Advance(time.Now())
	return u
}

func (u *Usage) task() task.Task {
	return task.Task{Name: "measure callers", Interval: time.Second, Step: func(context.Context, int64) (more bool, _ error) {
		u.Advance(time.Now())
		return false, nil
	}}
}

// Scan runs a bounded step of a search through history or snapshots, in the payer's turn. The step must not wait for a client or the journal.
func (u *Usage) Scan(ctx context.Context, payer fair.Payer, step func() error) error {
	turn, err := u.scans.Take(ctx, payer)
	if err != nil {
		return err
	}
	defer turn.End()
	began := time.Now()
	err = step()
	u.Add(payer, fair.Use{Work: time.Since(began)})
	return err
}

// Search runs a long search in the payer's turns. Between its bounded steps it must call pause, with no lock held,
// which lets the payer's other work go first. If that fails, because ctx has ended, the search must return.
func (u *Usage) Search(ctx context.Context, payer fair.Payer, search func(pause func() error) error) error {
	var turn fair.Turn
	var began time.Time
	begin := func() (err error) {
		turn, err = u.scans.Take(ctx, payer)
		began = time.Now()
		return err
	}
	end := func() {
		turn.End()
		u.Add(payer, fair.Use{Work: time.Since(began)})
	}
	if err := begin(); err != nil {
		return err
	}
	defer end()
	return search(func() error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		end()
		return begin()
	})
}

// Routing waits for the turn in which a payer may begin or end a subscription. That takes the
// fan-out's lock, for which every commit would otherwise queue behind all the payer's connections.
func (u *Usage) Routing(payer fair.Payer) fair.Turn {
	return u.routing.Wait(payer)
}

// Queued returns the bytes that each payer has in the journal's queue.
func (u *Usage) Queued() map[fair.Payer]int64 {
	return u.journal.Held()
}
