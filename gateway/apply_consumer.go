package gateway

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// A handout is a delivery to a worker of this node.
type handout struct {
	worker   uint64
	returnBy int64 // if it is unsent by then, it goes back, so that a timeout costs it no attempt
	protocol.Delivery
}

var (
	errConsumerGone   = protocol.Errorf(protocol.NotFound, "the consumer has been deleted; define it again with PUT /v1/consumers/{name}")
	errStrangeReceipt = protocol.Errorf(protocol.NotFound, "this store did not issue the receipt, and may have been restored since; drop it, and wait for the message to come again")
)

// touch notes that a consumer has changed, or has gone.
func (g *group) touch(id uint64) {
	if g.touched == nil {
		g.touched = map[uint64]struct{}{}
	}
	g.touched[id] = struct{}{}
}

// change lets f change a consumer, if there is one, and stores the messages that it changed.
func (g *group) change(id uint64, f func(*consumer.Consumer)) error {
	c := g.roster.byID[id]
	if c == nil {
		return errConsumerGone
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
	for id := range g.touched {
		if c := g.roster.byID[id]; c != nil {
			g.batch.Put(id, history.Progress, 0, &c.Progress)
		}
	}
}

func (g *group) define(e entry.Define) error {
	c := g.roster.byName[e.Settings.Name]
	switch {
	case c == nil:
		state := g.batch.State()
		state.Consumers++
		c = consumer.New(state.Consumers, e.Settings)
		if e.Settings.Start == protocol.StartOldest {
			c.Cursor, c.Unread = state.Floor, g.batch.Count(e.Settings.Patterns())
		}
	case c.Settings.Subject != e.Settings.Subject:
		return protocol.Errorf(protocol.Conflict,
			"the consumer %q exists on %q, and its subject cannot change; delete it first, or choose another name", c.Settings.Name, c.Settings.Subject)
	default:
		e.Settings.Start = c.Settings.Start
		c = c.With(e.Settings)
	}
	g.roster.put(c)
	g.touch(c.ID)
	g.batch.Rescue = g.rescue
	g.batch.Put(c.ID, history.Settings, 0, consumer.Settings(c.Settings))
	return nil
}

func (g *group) remove(e entry.Remove) error {
	c := g.roster.byName[e.Name]
	if c == nil {
		return noSuchConsumer(e.Name)
	}
	g.roster.remove(c)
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
	for _, id := range slices.Sorted(maps.Keys(g.roster.byID)) {
		if s := g.roster.byID[id].Settings; s.HasSink() && !s.Ordered {
			s.Ordered = true
			_ = g.define(entry.Define{Settings: s}) // fails only for another subject
		}
	}
}

// join writes nothing for a consumer that is not exclusive, so a storm of workers costs no sync.
func (g *group) join(e entry.Join) error {
	if c := g.roster.byID[e.Consumer]; c != nil && !c.Settings.Exclusive {
		return nil
	}
	return g.change(e.Consumer, func(c *consumer.Consumer) { c.Join(e.Time, e.Worker) })
}

// offer counts a guaranteed message for the consumers that select it.
func (g *group) offer(m *message.Message) {
	for _, id := range g.roster.match(m.Subject) {
		g.touch(id)
		g.roster.byID[id].Add(m)
	}
}

// rescue is the batch's [history.Batch.Rescue].
func (g *group) rescue(name subject.Subject, seq uint64, size int64) (done bool) {
	var full []*consumer.Consumer
	for _, id := range g.roster.match(name) {
		switch c := g.roster.byID[id]; {
		case !c.Needs(seq):
		case c.Bytes > 0 && g.batch.HasCopy(id, seq): // an unread one, from a trim that stopped short
		case g.batch.Crowded():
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
		g.dropped++
		g.touch(c.ID)
		g.storeMessages(c)
	}
	return true
}

func (g *group) claim(e entry.Claim, local bool) error {
	if g.batch.Crowded() {
		return nil // it could make dead letters; its node proposes it again
	}
	return g.change(e.Consumer, func(c *consumer.Consumer) {
		dealt := c.Claim(e.Time, e.Workers, func(after uint64, n int) []consumer.Message { return g.unread(c, after, n) })
		if !local {
			return
		}
		for _, m := range dealt {
			h := handout{worker: m.Worker}
			h.Attempt, h.Receipt = m.Attempts, protocol.Receipt{Consumer: c.ID, Epoch: m.Epoch, Seq: m.Seq, Number: m.Receipt}
			g.batch.Message(c.ID, m.Seq, m.Copied, func(m *message.Message) {
				h.Encoded, h.Origin = protocol.Encode(m, protocol.Cursor{}), m.Origin
			})
			g.handouts = append(g.handouts, h)
		}
	})
}

// unread is a [consumer.Reader], over history and the consumer's copies together.
func (g *group) unread(c *consumer.Consumer, after uint64, n int) []consumer.Message {
	state, found := g.batch.State(), make([]consumer.Message, 0, n)
	take := func(copied bool) func(*message.Message) bool {
		end := len(found) + n
		return func(m *message.Message) bool {
			found = append(found, consumer.Message{
				Seq: m.Seq, Epoch: state.EpochOf(m.Seq), Subject: m.Subject, Size: m.Size(), ExpiresAt: m.ExpiresAt, Copied: copied,
			})
			return len(found) < end
		}
	}
	through := state.Head
	if c.Bytes > 0 {
		if g.batch.ReadCopies(c.ID, after, take(true)); len(found) == n {
			through = found[n-1].Seq
		}
	}
	g.batch.Read(history.Range{Patterns: c.Settings.Patterns(), After: after, Through: through}, take(false))
	slices.SortStableFunc(found, func(a, b consumer.Message) int { return cmp.Compare(a.Seq, b.Seq) })
	found = slices.CompactFunc(found, func(a, b consumer.Message) bool { return a.Seq == b.Seq }) // keeps the copy
	return found[:min(n, len(found))]
}

func (g *group) settle(e entry.Settle) (outcome entry.Outcome) {
	r := e.Receipt
	c := g.roster.byID[r.Consumer]
	if c == nil {
		return entry.Outcome{Err: errConsumerGone}
	}
	m := c.Open(r.Seq)
	var letter *consumer.Ending
	if m == nil && e.Verdict == protocol.Ack { // the first ack wins, even over a dead letter
		if letter = g.deadLetter(c, r.Seq); letter != nil {
			m = &letter.Message
		}
	}
	switch {
	case m != nil && (m.Epoch != r.Epoch || m.Receipt == 0), m == nil && !g.batch.State().Knows(r.Epoch, r.Seq):
		return entry.Outcome{Err: errStrangeReceipt}
	case m == nil && c.Needs(r.Seq): // a restored store has forgotten the delivery
		return entry.Outcome{Err: errStrangeReceipt}
	case m == nil:
		return outcome
	}
	keys, err := g.judgePublish(e.Publish)
	if err != nil {
		return entry.Outcome{Err: err}
	}
	outcome.Err = g.change(c.ID, func(c *consumer.Consumer) {
		if letter != nil {
			g.purge(c, letter, true)
		}
		if letter != nil || c.Answer(e.Time, e.Answer) {
			outcome.Changed = 1
		}
	})
	if len(e.Publish.Items) > 0 {
		outcome.Results = g.publishJudged(e.Publish, keys)
	}
	return outcome
}
