package gateway

import (
	"context"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
)

// Consumers defines consumers, and serves their workers and dead letters.
// The methods that take no caller are for admins, and check no grant.
type Consumers struct {
	*parts
	publisher *Publisher
}

var errNoConsumers = fault.Errorf(fault.BadRequest, "this server keeps no history, so it has no consumers; they need delivery: guaranteed")

// find asks the journal only about a name that this node does not know.
func (cs *Consumers) find(ctx context.Context, name string) (id uint64, c consume.Consumer, err error) {
	if cs.config.Delivery == message.Standard {
		return 0, c, errNoConsumers
	}
	id, c = cs.dispatcher.Find(name)
	if id == 0 {
		err = cs.journal.Sync(ctx)
		id, c = cs.dispatcher.Find(name)
	}
	if id == 0 && err == nil {
		err = state.NoSuchConsumer(name)
	}
	return id, c, err
}

// read is find with all that was acknowledged, on whichever node.
func (cs *Consumers) read(ctx context.Context, name string) (id uint64, c consume.Consumer, err error) {
	if err := cs.journal.Sync(ctx); err != nil {
		return 0, c, err
	}
	return cs.find(ctx, name)
}

// Define creates a consumer, or changes the settings of one.
func (cs *Consumers) Define(ctx context.Context, settings consume.Settings) (c consume.Consumer, err error) {
	if cs.config.Delivery == message.Standard {
		return c, errNoConsumers
	}
	if _, err = journal.Commit(ctx, cs.journal, entry.Define{Settings: settings}); err == nil {
		_, c, err = cs.find(ctx, settings.Name)
	}
	return c, err
}

// Resume lifts the hold on a consumer's sink, if there is one.
func (cs *Consumers) Resume(ctx context.Context, name string) (consume.Consumer, error) {
	id, c, err := cs.read(ctx, name)
	if err != nil || c.Hold == (consume.Hold{}) {
		return c, err
	}
	if _, err = journal.Commit(ctx, cs.journal, entry.Hold{Consumer: id, URL: c.Webhook.URL}); err == nil {
		_, c, err = cs.find(ctx, name)
	}
	return c, err
}

// Remove deletes a consumer with its backlog and its dead letters.
func (cs *Consumers) Remove(ctx context.Context, name string) error {
	_, err := journal.Commit(ctx, cs.journal, entry.Remove{Name: name})
	return err
}

// Get returns the settings and counts of a consumer, and the mark of its dead letters if it has any.
func (cs *Consumers) Get(ctx context.Context, name string) (consume.Consumer, error) {
	c, mark, err := cs.readMarked(ctx, name)
	if c.DeadLetters > 0 && mark.Next > 0 {
		c.Mark = mark
	}
	return c, err
}

// List returns a page of consumers.
func (cs *Consumers) List(ctx context.Context, q wire.PageQuery) (wire.ConsumerPage, error) {
	err := cs.journal.Sync(ctx)
	consumers, more := cs.dispatcher.List(q.After, q.Limit)
	page := wire.ConsumerPage{Consumers: consumers}
	if more {
		page.NextPage = new(consumers[len(consumers)-1].Name)
	}
	return page, err
}

// Sinks is [dispatch.Dispatcher.Sinks].
func (cs *Consumers) Sinks() (sinks []consume.Settings, changed <-chan struct{}) {
	return cs.dispatcher.Sinks()
}

// Totals is [dispatch.Dispatcher.Totals].
func (cs *Consumers) Totals() (n int, sum consume.Counts) {
	return cs.dispatcher.Totals()
}

// logDropped is the step of a task, so that a steady loss is one line a second.
func (cs *Consumers) logDropped(context.Context, int64) (more bool, _ error) {
	for name, n := range cs.dispatcher.TakeDropped() {
		cs.log.Error("a consumer's own store is full, so it lost messages; raise its max_bytes, purge its dead letters or start a worker",
			"consumer", name, "dropped", n)
	}
	return false, nil
}
