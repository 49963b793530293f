package gateway

import (
	"context"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
)

// The methods in this file are for admins, and check no grant.

var errNoConsumers = protocol.Errorf(protocol.BadRequest, "this server keeps no history, so it has no consumers; they need delivery: guaranteed")

func noSuchConsumer(name string) error {
	return protocol.Errorf(protocol.NotFound, "no consumer is named %.80q; check the name with `tidegate consumer list`, or define one first", name)
}

// findConsumer asks the journal only about a name that this node does not know.
func (g *Gateway) findConsumer(ctx context.Context, name string) (id uint64, c protocol.Consumer, err error) {
	if g.config.Delivery == message.Standard {
		return 0, c, errNoConsumers
	}
	if id, c = g.dispatcher.find(name); id == 0 {
		err = g.Sync(ctx)
		if id, c = g.dispatcher.find(name); id == 0 && err == nil {
			err = noSuchConsumer(name)
		}
	}
	return id, c, err
}

// readConsumer is findConsumer with all that was acknowledged, on whichever node.
func (g *Gateway) readConsumer(ctx context.Context, name string) (id uint64, c protocol.Consumer, err error) {
	if err := g.Sync(ctx); err != nil {
		return 0, c, err
	}
	return g.findConsumer(ctx, name)
}

// Define creates a consumer, or changes the settings of one.
func (g *Gateway) Define(ctx context.Context, settings protocol.Settings) (c protocol.Consumer, err error) {
	if g.config.Delivery == message.Standard {
		return c, errNoConsumers
	}
	if _, err = g.commit(ctx, entry.Define{Settings: settings}); err == nil {
		_, c, err = g.findConsumer(ctx, settings.Name)
	}
	return c, err
}

// Resume lifts the hold on a consumer's sink, if there is one.
func (g *Gateway) Resume(ctx context.Context, name string) (protocol.Consumer, error) {
	id, c, err := g.readConsumer(ctx, name)
	if err != nil || c.Hold == (protocol.Hold{}) {
		return c, err
	}
	if _, err = g.commit(ctx, entry.Hold{Consumer: id, URL: c.Webhook.URL}); err == nil {
		_, c, err = g.findConsumer(ctx, name)
	}
	return c, err
}

// Remove deletes a consumer with its backlog and its dead letters.
func (g *Gateway) Remove(ctx context.Context, name string) error {
	_, err := g.commit(ctx, entry.Remove{Name: name})
	return err
}

// Consumer returns the settings and counts of a consumer, and the mark of its dead letters if it has any.
func (g *Gateway) Consumer(ctx context.Context, name string) (protocol.Consumer, error) {
	c, mark, err := g.readMarked(ctx, name)
	if c.DeadLetters > 0 && mark.Next > 0 {
		c.Mark = mark
	}
	return c, err
}

// Consumers returns a page of consumers.
func (g *Gateway) Consumers(ctx context.Context, q protocol.PageQuery) (protocol.ConsumerPage, error) {
	page, err := protocol.ConsumerPage{}, g.Sync(ctx)
	d := g.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byName.Ascend(q.After+"\x00", func(_ string, k *desk) bool {
		if len(page.Consumers) == q.Limit {
			page.NextPage = new(page.Consumers[q.Limit-1].Name)
			return false
		}
		page.Consumers = append(page.Consumers, k.Consumer)
		return true
	})
	return page, err
}

// Sinks returns the settings of the consumers that have a sink, and a channel that is
// closed when any consumer is next defined or removed.
func (g *Gateway) Sinks() (sinks []protocol.Settings, changed <-chan struct{}) {
	d := g.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, k := range d.byID {
		if k.HasSink() {
			sinks = append(sinks, k.Settings)
		}
	}
	return sinks, d.defined
}

// ConsumerTotals returns how many consumers there are, and the sums of their counts.
func (g *Gateway) ConsumerTotals() (n int, sum protocol.Counts) {
	d := g.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, k := range d.byID {
		sum.Pending += k.Pending
		sum.InFlight += k.InFlight
		sum.DeadLetters += k.DeadLetters
		sum.Acked += k.Acked
		sum.Bytes += k.Bytes
	}
	return len(d.byID), sum
}
