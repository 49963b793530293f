package state

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// ErrConsumerGone fails what is meant for a consumer that has been deleted.
var ErrConsumerGone = fault.Errorf(fault.NotFound, "the consumer has been deleted; define it again with PUT /v1/consumers/{name}")

// NoSuchConsumer returns the error for a name that no consumer has.
func NoSuchConsumer(name string) error {
	return fault.Errorf(fault.NotFound, "no consumer is named %.80q; check the name with `tidegate consumer list`, or define one first", name)
}

// touch notes that a consumer has changed, or has gone.
func (g *group) touch(id uint64) {
	if g.commit.Consumers == nil {
		g.commit.Consumers = map[uint64]*consumer.Consumer{}
	}
	g.commit.Consumers[id] = g.consumers.byID[id]
}

// change lets f change a consumer, if there is one, and stores the messages that it changed.
func (g *group) change(id uint64, f func(*consumer.Consumer)) error {
	c := g.consumers.byID[id]
	if c == nil {
		return ErrConsumerGone
	}
	g.touch(id)
	c.ExcusesSilence = c.Settings.HasSink() && g.batch.State().Level >= member.Shared
	f(c)
	g.storeMessages(c)
	return nil
}

// storeMessages must follow each change before any trim does, which could take a dead letter's message.
func (g *group) storeMessages(c *consumer.Consumer) {
	ended := func(e *consumer.Ending) {
		g.batch.Remove(c.ID, history.Unsettled, e.Seq)
		switch {
		case e.Reason == "" && e.Copied:
			g.batch.Remove(c.ID, history.Copies, e.Seq)
		case e.Reason != "" && !e.Copied:
			g.batch.Copy(c.ID, e.Seq)
			fallthrough
		case e.Reason != "":
			g.putDeadLetter(c, e)
		}
	}
	c.Changes(ended, func(m *consumer.Message) { g.batch.Put(c.ID, history.Unsettled, m.Seq, m) })
}

// storeProgress ends the group's changes to consumers.
func (g *group) storeProgress() {
	for id, c := range g.commit.Consumers {
		if c != nil {
			g.batch.Put(id, history.Progress, 0, &c.Progress)
		}
	}
}

func (g *group) define(e entry.Define) error {
	c := g.consumers.byName[e.Settings.Name]
	switch {
	case c == nil:
		state := g.batch.State()
		state.Consumers++
		c = consumer.New(state.Consumers, e.Settings)
		if e.Settings.Start == consume.StartOldest {
			c.Cursor, c.Unread = state.Floor, g.batch.Count(e.Settings.Patterns())
		}
	case c.Settings.Subject != e.Settings.Subject:
		return fault.Errorf(fault.Conflict,
			"the consumer %q exists on %q, and its subject cannot change; delete it first, or choose another name", c.Settings.Name, c.Settings.Subject)
	default:
		e.Settings.Start = c.Settings.Start
		c = c.With(e.Settings)
	}
	g.consumers.put(c)
	g.touch(c.ID)
	g.batch.Rescue = g.rescue
	g.batch.Put(c.ID, history.Settings, 0, consumer.Settings(c.Settings))
	return nil
}

func (g *group) remove(e entry.Remove) error {
	c := g.consumers.byName[e.Name]
	if c == nil {
		return NoSuchConsumer(e.Name)
	}
	g.consumers.remove(c)
	g.touch(c.ID)
	g.batch.RemoveConsumer(c.ID)
	return nil
}

func (g *group) hold(e entry.Hold) error {
	return g.change(e.Consumer, func(c *consumer.Consumer) {
		s := &c.Settings
		if s.HasSink() && s.Webhook.URL == e.URL && (e.Until == 0 || e.Until > s.Hold.Until) {
			s.Hold = e.Hold
			g.batch.Put(c.ID, history.Settings, 0, consumer.Settings(*s))
		}
	})
}

// orderSinks gives the sinks of the first level today's default. Their settings do not say whether false was chosen.
func (g *group) orderSinks() {
	for _, id := range slices.Sorted(maps.Keys(g.consumers.byID)) {
		if s := g.consumers.byID[id].Settings; s.HasSink() && !s.Ordered {
			s.Ordered = true
			_ = g.define(entry.Define{Settings: s}) // fails only for another subject
		}
	}
}

// join writes nothing for a consumer that is not exclusive, so a storm of workers costs no sync.
func (g *group) join(e entry.Join) error {
	if c := g.consumers.byID[e.Consumer]; c != nil && !c.Settings.Exclusive {
		return nil
	}
	return g.change(e.Consumer, func(c *consumer.Consumer) { c.Join(e.Time, e.Worker) })
}

// offer counts a guaranteed message for the consumers that select it.
func (g *group) offer(m *message.Message) {
	for _, id := range g.consumers.match(m.Subject) {
		g.touch(id)
		g.consumers.byID[id].Add(m)
	}
}

// rescue is the batch's [history.Batch.Rescue].
func (g *group) rescue(name subject.Subject, seq uint64, size int64) (done bool) {
	var full []*consumer.Consumer
	for _, id := range g.consumers.match(name) {
		switch c := g.consumers.byID[id]; {
		case !c.Needs(seq):
		case c.Bytes > 0 && g.batch.HasCopy(id, seq): // an unread one, from a trim that stopped short
		case g.batch.CopyBudgetSpent():
			return false
		case c.Keep(seq, size):
			g.batch.Copy(id, seq)
			g.touch(id)
			g.storeMessages(c)
		default:
			full = append(full, c)
		}
	}
	for _, c := range full { // only now that the message is sure to leave history
		c.Drop(seq)
		g.commit.Dropped++
		g.touch(c.ID)
		g.storeMessages(c)
	}
	return true
}
