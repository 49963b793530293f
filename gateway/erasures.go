package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/erasure"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// Erasures erases subjects, and tells how far that has come. It checks no grant.
type Erasures struct {
	*parts
	views *view.Views

	// Cleared is told the patterns of erasures before they are answered, for what is kept above the gateway.
	// It holds up apply. It may be set until [Gateway.Run] is called.
	Cleared func(subject.Set)

	changed atomic.Pointer[chan struct{}] // closed and replaced when one is asked for or removed
	stopped chan struct{}
}

func newErasures(p *parts, views *view.Views) *Erasures {
	es := &Erasures{parts: p, views: views, Cleared: func(subject.Set) {}, stopped: make(chan struct{})}
	es.changed.Store(new(make(chan struct{})))
	return es
}

// Erase returns once no node serves what has been published to the subjects so far. If ctx ends first, the erasure may go on.
func (es *Erasures) Erase(ctx context.Context, patterns subject.Set) (wire.Erasure, error) {
	outcome, err := journal.Commit(ctx, es.journal, entry.Erase{Time: clock.Millis(), Patterns: patterns})
	if err == nil {
		err = es.awaitRemoval(ctx, outcome.Erasure)
	}
	if err == nil && es.cluster != nil {
		err = es.cluster.AwaitErasure(ctx, outcome.Erasure)
	}
	if err != nil {
		return wire.Erasure{}, err
	}
	found, all, err := es.find(outcome.Erasure)
	if found == nil {
		return wire.Erasure{}, cmp.Or(err, errNoErasure)
	}
	return describeErasure(found, &all, es.cluster != nil), nil
}

var errNoErasure = fault.Errorf(fault.NotFound,
	`no erasure has this id; give the "id" that POST /v1/admin/erase answered, for one of the last %d`, erasure.Remembered)

// Progress returns that of the erasure with an id.
func (es *Erasures) Progress(ctx context.Context, id string) (wire.Erasure, error) {
	if err := es.journal.Sync(ctx); err != nil {
		return wire.Erasure{}, err
	}
	asked := message.ParseCursor(id)
	found, all, err := es.find(asked.Seq)
	switch {
	case err != nil:
		return wire.Erasure{}, err
	case found == nil || id != message.ID(found.Epoch, found.Number):
		return wire.Erasure{}, errNoErasure
	}
	inStream := es.cluster != nil && found.Number > all.Erasures.Removed
	if es.cluster != nil && found.StreamEpoch == all.Epoch() { // a stream is one epoch
		forgotten, err := es.cluster.Forgotten(ctx)
		if err != nil {
			return wire.Erasure{}, err
		}
		inStream = inStream || forgotten < found.Position
	}
	return describeErasure(found, &all, inStream), nil
}

// find returns the record of an erasure, or nil, and the state that goes with it.
func (es *Erasures) find(number uint64) (found *history.Erasure, all history.State, err error) {
	all = es.hub.State() // first, so that the record is no older
	if number <= all.Erasures.Asked {
		found, err = es.store.Erasure(number)
	}
	return found, all, err
}

func describeErasure(e *history.Erasure, all *history.State, inStream bool) wire.Erasure {
	told := wire.Erasure{ID: message.ID(e.Epoch, e.Number), Time: e.Time, Messages: e.Messages, Snapshots: e.Snapshots}
	switch {
	case e.Number > all.Erasures.Removed:
		told.State = wire.ErasureRemoving
	case e.Number > all.Erasures.Rewritten:
		told.State = wire.ErasureRewriting
	case inStream:
		told.State = wire.ErasureExpiring
	default:
		told.State = wire.ErasureDone
	}
	for _, m := range all.Members.Members() {
		rewritten := e.Number <= max(all.Erasures.Rewritten, all.Erasures.Nodes[m.Node])
		told.Nodes, told.InStream = append(told.Nodes, wire.ErasureNode{Address: m.Address, Rewritten: rewritten}), &inStream
	}
	slices.SortFunc(told.Nodes, func(a, b wire.ErasureNode) int { return strings.Compare(a.Address, b.Address) })
	return told
}

// Pending returns how many still have bytes in the files of some member.
func (es *Erasures) Pending() uint64 {
	all := es.hub.State().Erasures
	return all.Asked - all.Rewritten
}

// Removed returns how many this node serves nothing of any more.
func (es *Erasures) Removed() uint64 {
	return es.hub.State().Erasures.Removed
}

// Finish returns once this node serves nothing of the erasures that it knows of.
func (es *Erasures) Finish(ctx context.Context) error {
	return es.awaitRemoval(ctx, es.hub.State().Erasures.Asked)
}

// AwaitRewrite precedes a backup. It returns once this node's files hold nothing of the erasures that it knows of
// or, since a full disk must not stand in the way of a backup, after a minute.
func (es *Erasures) AwaitRewrite(ctx context.Context) error {
	asked, deadline := es.hub.State().Erasures.Asked, time.Now().Add(time.Minute)
	for {
		rewritten, err := es.store.Rewritten()
		if err != nil || rewritten >= asked || time.Now().After(deadline) {
			return err
		}
		if !wait.Sleep(ctx, rewriteInterval) {
			return ctx.Err()
		}
	}
}

func (es *Erasures) awaitRemoval(ctx context.Context, number uint64) error {
	for {
		changed := *es.changed.Load()
		if es.hub.State().Erasures.Removed >= number {
			es.inspector.look(func(consumer.Engine) {}) // the workers learn of a commit after the hub
			return nil
		}
		select {
		case <-changed:
		case <-es.stopped:
			return journal.ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// show follows a commit, once the hub has.
func (es *Erasures) show(news *state.Erasures) {
	var cleared subject.Set
	for _, e := range news.Cleared {
		cleared = append(cleared, e.Patterns...)
	}
	if len(cleared) > 0 {
		es.views.Erase(cleared)
		es.Cleared(cleared)
	}
	if len(news.Asked) > 0 || news.Removed {
		close(*es.changed.Swap(new(make(chan struct{}))))
	}
}

// run proposes the steps of the erasures until ctx ends. Every node does, so they go on whichever is lost.
func (es *Erasures) run(ctx context.Context) error {
	defer close(es.stopped)
	for ctx.Err() == nil {
		changed := *es.changed.Load()
		step, due, err := es.nextStep()
		if err != nil {
			return err
		}
		if due {
			_, err = journal.Commit(ctx, es.journal, step)
		}
		if err != nil { // the journal is in trouble, and says so itself
			wait.Sleep(ctx, 100*time.Millisecond)
		}
		if !due {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (es *Erasures) nextStep() (step entry.EraseStep, due bool, err error) {
	const effort = 16 << 10 // some milliseconds
	all := es.hub.State().Erasures
	step, due = entry.EraseStep{Time: clock.Millis(), Effort: effort}, all.Removed < all.Asked
	if due && all.Round.Through == 0 {
		var requests uint64
		requests, err = es.store.CountRequests()
		step.Through, step.RequestSteps = all.Asked, requests/effort
		if es.cluster != nil {
			step.Position = es.cluster.Position()
		}
	}
	return step, due, err
}

// finishErasures is for a single node that does not run yet.
func (g *Gateway) finishErasures() error {
	for {
		step, due, err := g.Erasures.nextStep()
		if !due || err != nil {
			return err
		}
		if _, err := g.apply([]entry.Entry{step}); err != nil {
			return err
		}
	}
}
