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
	turn := chargedTurn{usage: u, payer: payer}
	if err := turn.begin(ctx); err != nil {
		return err
	}
	defer turn.end()
	return step()
}

// Search runs a long search in the payer's turns. Between its bounded steps it must call pause, with no lock held,
// which lets the payer's other work go first. If that fails, because ctx has ended, the search must return.
func (u *Usage) Search(ctx context.Context, payer fair.Payer, search func(pause func() error) error) error {
	turn := chargedTurn{usage: u, payer: payer}
	if err := turn.begin(ctx); err != nil {
		return err
	}
	defer turn.end()
	return search(func() error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		turn.end()
		return turn.begin(ctx)
	})
}

// A chargedTurn is a payer's turn to scan, whose time counts as its work.
type chargedTurn struct {
	usage *Usage
	payer fair.Payer
	turn  fair.Turn
	began time.Time
}

func (t *chargedTurn) begin(ctx context.Context) (err error) {
	t.turn, err = t.usage.scans.Take(ctx, t.payer)
	t.began = time.Now()
	return err
}

func (t *chargedTurn) end() {
	t.usage.Add(t.payer, fair.Use{Work: time.Since(t.began)})
	t.turn.End()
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
