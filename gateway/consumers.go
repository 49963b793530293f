package gateway

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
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
func (cs *Consumers) find(ctx context.Context, name string) (id uint64, s *consume.Settings, err error) {
	if cs.config.Load().Delivery == message.Standard {
		return 0, nil, errNoConsumers
	}
	id, s = cs.directory.Find(name)
	if id == 0 {
		err = cs.journal.Sync(ctx)
		id, s = cs.directory.Find(name)
	}
	if id == 0 && err == nil {
		err = consumer.NoSuchConsumer(name)
	}
	return id, s, err
}

// status returns what this node knows of a consumer.
func (cs *Consumers) status(ctx context.Context, name string) (id uint64, c consume.Consumer, err error) {
	if id, _, err = cs.find(ctx, name); err != nil {
		return 0, c, err
	}
	found, err := cs.statuses(ctx, []uint64{id})
	if len(found) == 0 {
		return 0, c, cmp.Or(err, consumer.NoSuchConsumer(name))
	}
	return id, found[0], nil
}

// read is status with all that was acknowledged, on whichever node.
func (cs *Consumers) read(ctx context.Context, name string) (id uint64, c consume.Consumer, err error) {
	if err := cs.journal.Sync(ctx); err != nil {
		return 0, c, err
	}
	return cs.status(ctx, name)
}

func (cs *Consumers) statuses(ctx context.Context, ids []uint64) ([]consume.Consumer, error) {
	found, err := cs.inspector.statuses(ctx, ids)
	for i := range found {
		found[i].Warning = cs.warning(found[i].Patterns())
	}
	return found, err
}

// warning says why a consumer of the patterns gets nothing, if that is so.
func (cs *Consumers) warning(patterns subject.Set) string {
	switch {
	case cs.config.Load().Delivery == message.Standard:
		return "it gets nothing, since this server keeps no history; set delivery: guaranteed"
	case len(patterns) > 0 && cs.config.Load().Subjects.AllStandard(patterns):
		return "it gets nothing, since the server's rules give all its subjects qos: standard; " +
			"change the rule, or publish with qos=guaranteed"
	default:
		return ""
	}
}

// Define creates a consumer, or changes the settings of one.
func (cs *Consumers) Define(ctx context.Context, settings consume.Settings) (c consume.Consumer, err error) {
	if cs.config.Load().Delivery == message.Standard {
		return c, errNoConsumers
	}
	if err := consume.CheckName(settings.Name); err != nil {
		return c, err
	}
	if _, err = journal.Commit(ctx, cs.journal, entry.Define{Settings: settings}); err == nil {
		_, c, err = cs.status(ctx, settings.Name)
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
		_, c, err = cs.status(ctx, name)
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
func (cs *Consumers) List(ctx context.Context, q wire.PageQuery) (page wire.ConsumerPage, err error) {
	if err := cs.journal.Sync(ctx); err != nil {
		return page, err
	}
	ids, last := cs.directory.List(q.After, q.Limit)
	found, err := cs.statuses(ctx, ids)
	return wire.ConsumerPage{Consumers: found, NextPage: last}, err
}

// Sinks is [dispatch.Directory.Sinks].
func (cs *Consumers) Sinks() (sinks []*consume.Settings, changed <-chan struct{}) {
	return cs.directory.Sinks()
}

// Totals returns how many consumers there are, and the sums of their counts.
func (cs *Consumers) Totals() (n int, sum consume.Counts) {
	cs.inspector.look(func(consumers consumer.Engine) {
		for _, c := range consumers.All() {
			counts := c.Counts()
			n++
			sum.Pending += counts.Pending
			sum.Delayed += counts.Delayed
			sum.InFlight += counts.InFlight
			sum.DeadLetters += counts.DeadLetters
			sum.Acked += counts.Acked
			sum.Bytes += counts.Bytes
		}
	})
	return n, sum
}
