package release1

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Apply implements [consumer.Engine].
func (g *Engine) Apply(e entry.Entry, local bool) (outcome entry.Outcome) {
	switch e := e.(type) {
	case entry.Define:
		outcome.Err = g.define(e)
	case entry.Remove:
		outcome.Err = g.remove(e)
	case entry.Join:
		outcome.Err = g.join(e)
	case entry.Leave:
		outcome.Err = g.change(e.Consumer, func(c *Consumer) { c.Leave(e.Time, e.Worker) })
	case entry.Claim:
		outcome.Err = g.claim(e, local)
	case entry.DeadLetterAction:
		outcome = g.redriveOrPurge(e)
	}
	return outcome
}

// change lets f change a consumer, if there is one, and stores the messages that it changed.
func (g *Engine) change(id uint64, f func(*Consumer)) error {
	c := g.byID[id]
	if c == nil {
		return consumer.ErrGone
	}
	g.changed[id] = true
	f(c)
	g.storeMessages(c)
	return nil
}

// storeMessages must follow each change before any trim does, which could take a dead letter's message.
func (g *Engine) storeMessages(c *Consumer) {
	ended := func(e *Ending) {
		g.batch.Release1.Remove(c.ID, history.Unsettled, e.Seq)
		switch {
		case e.Reason == "" && e.Copied:
			g.batch.Release1.Remove(c.ID, history.Copies, e.Seq)
		case e.Reason != "" && !e.Copied:
			g.batch.Release1.Copy(c.ID, e.Seq)
			fallthrough
		case e.Reason != "":
			g.batch.Release1.Put(c.ID, history.DeadLetters, e.Seq, e)
		}
	}
	c.Changes(ended, func(m *Message) { g.batch.Release1.Put(c.ID, history.Unsettled, m.Seq, m) })
}

func (g *Engine) define(e entry.Define) error {
	c := g.byName[e.Settings.Name]
	switch {
	case c == nil:
		state := g.batch.State()
		state.Consumers++
		c = New(state.Consumers, e.Settings)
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
	g.put(c)
	g.changed[c.ID] = true
	g.batch.Rescue = g.rescue
	g.batch.Release1.Put(c.ID, history.Settings, 0, Settings(c.Settings))
	return nil
}

func (g *Engine) remove(e entry.Remove) error {
	c := g.byName[e.Name]
	if c == nil {
		return consumer.NoSuchConsumer(e.Name)
	}
	g.index.Remove(c.Settings.Subject, c.ID)
	delete(g.byID, c.ID)
	delete(g.byName, e.Name)
	g.changed[c.ID] = true
	g.batch.Release1.RemoveConsumer(c.ID)
	return nil
}

// join writes nothing for a consumer that is not exclusive, so a storm of workers costs no sync.
func (g *Engine) join(e entry.Join) error {
	if c := g.byID[e.Consumer]; c != nil && !c.Settings.Exclusive {
		g.changes.Show(c.ID, c)
		return nil
	}
	return g.change(e.Consumer, func(c *Consumer) { c.Join(e.Time, e.Worker) })
}

// CheckRoom implements [consumer.Engine]. At this level a full consumer drops.
func (g *Engine) CheckRoom([]entry.Item, func(*entry.Item) bool) error {
	return nil
}

// Offer implements [consumer.Engine].
func (g *Engine) Offer(m *message.Message, _ subject.Set) {
	for _, id := range g.match(m.Subject) {
		g.changed[id] = true
		g.byID[id].Add(m)
	}
}

// rescue is the batch's [history.Batch.Rescue].
func (g *Engine) rescue(name subject.Subject, seq uint64, size int64) (done bool) {
	var full []*Consumer
	for _, id := range g.match(name) {
		switch c := g.byID[id]; {
		case !c.Needs(seq):
		case c.Bytes > 0 && g.batch.Release1.HasCopy(id, seq): // an unread one, from a trim that stopped short
		case g.batch.Release1.CopyBudgetSpent():
			return false
		case c.Keep(seq, size):
			g.batch.Release1.Copy(id, seq)
			g.changed[id] = true
			g.storeMessages(c)
		default:
			full = append(full, c)
		}
	}
	for _, c := range full { // only now that the message is sure to leave history
		c.Drop(seq)
		g.changes.Drop(c.Settings.Name, 1)
		g.changed[c.ID] = true
		g.storeMessages(c)
	}
	return true
}

// GatherOffers implements [consumer.Engine].
func (*Engine) GatherOffers(bool) {}
