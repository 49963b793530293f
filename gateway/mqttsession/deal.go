package mqttsession

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/queue"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// landings gathers the ends of one session's packets, so that each consumer is changed once for all of them.
type landings struct {
	queues     *queues
	window     *window
	byConsumer map[uint64][]consumer.Landing
}

// land ends the flight of a packet's message.
func (l *landings) land(p *packet, outcome consume.Outcome) {
	if l.byConsumer == nil {
		l.byConsumer = map[uint64][]consumer.Landing{}
	}
	l.byConsumer[p.consumer] = append(l.byConsumer[p.consumer], consumer.Landing{Seq: p.seq, Outcome: outcome})
}

// finish ends the packet too.
func (l *landings) finish(p *packet, outcome consume.Outcome) {
	if !p.done {
		l.land(p, outcome)
		p.done = true
	}
}

func (l *landings) apply() {
	for _, id := range slices.Sorted(maps.Keys(l.byConsumer)) {
		if queue := l.queues.consumers.MQTTQueueByID(id); queue.Exists() {
			queue.Land(l.queues.now, l.window.session.ID, l.byConsumer[id])
		}
	}
	l.window.compact()
}

func (q *queues) exchange(e entry.MQTTExchange) {
	w := q.windows[e.Link.Session]
	if w == nil || w.lost {
		return
	}
	q.touch(w)
	latest := e.Link.Connection == w.connection // or another may have sent what this one did not
	l := landings{queues: q, window: w}
	for _, a := range e.Answers {
		switch p := w.find(a.Packet); {
		case p == nil:
		case a.Step == entry.MQTTDelivered:
			l.finish(p, consume.Acked)
		case a.Step == entry.MQTTReceived:
			p.received = true
		case !latest || p.received:
		case a.Step == entry.MQTTWithdrawn:
			p.received = true
			l.land(p, consume.Dropped)
		case a.Step == entry.MQTTSkipped && q.forOthers(w, p):
			l.finish(p, consume.Pending)
		default:
			l.finish(p, consume.Dropped)
		}
	}
	if latest && e.Unsent != 0 {
		unsent := w.from(e.Unsent)
		for i := range unsent {
			l.finish(&unsent[i], consume.Pending)
		}
	}
	l.apply()
	if e.Link.Connection == w.session.Connection {
		q.dealOwn(w, e.Limit)
	}
	q.removeIfUnused(w)
}

// forOthers reports whether a packet is from a group that would no longer deal it to this session.
func (q *queues) forOthers(w *window, p *packet) bool {
	g := q.groups.byID[p.consumer]
	if g == nil {
		return false
	}
	m := g.queue.Flight(w.session.ID, p.seq)
	return m != nil && !g.reads(w, m.Subject)
}

// qosFor returns the QoS at which a message goes to a subscription.
func qosFor(m *consumer.Message, granted uint8) uint8 {
	switch {
	case m.AtMostOnce:
		return 0
	case m.AtLeastOnce:
		return min(granted, 1)
	}
	return granted
}

// dealOwn fills a window from its session's own queue. What matches no subscription any more is dropped.
func (q *queues) dealOwn(w *window, limit int) {
	if !w.queue.Exists() || !w.queue.Ready() || w.ownRoom(limit) <= 0 {
		return
	}
	s := w.session
	w.queue.Deal(q.now, w.ownRoom(limit), func(m *consumer.Message) (session uint64, more bool) {
		var granted uint8
		for i := range s.Subscriptions {
			if sub := &s.Subscriptions[i]; sub.Group == "" && (session == 0 || sub.QoS > granted) && sub.Match(m.Subject) {
				session, granted = s.ID, sub.QoS
			}
		}
		if session != 0 {
			w.add(packet{consumer: w.queue.ID(), seq: m.Seq, qos: qosFor(m, granted)})
		}
		return session, w.ownRoom(limit) > 0
	})
}

// dealShared gives the connected members of a group one message each in turn. A member whose rights leave out
// a message is passed over, even if another must then take more than its window. If all are, it is dropped.
func (q *queues) dealShared(g *group) {
	room := 0
	for _, w := range g.connected {
		room += g.room(w)
	}
	if room == 0 || !g.queue.Ready() {
		return
	}
	turn := g.queue.Dealt()
	g.queue.Deal(q.now, room, func(m *consumer.Message) (session uint64, more bool) {
		var w *window
		w, turn = g.connected.pick(turn, func(w *window) bool { return g.room(w) > 0 && g.reads(w, m.Subject) })
		switch {
		case w == nil:
			w, turn = g.connected.pick(turn, func(w *window) bool { return len(w.packets) < maxPackets && g.reads(w, m.Subject) })
		case g.left(w) > queue.Cost(m.Size):
			room--
		default:
			room -= g.room(w)
		}
		if w == nil {
			return 0, true
		}
		w.add(packet{consumer: g.queue.ID(), seq: m.Seq, qos: qosFor(m, find(w.session.Subscriptions, g.Text).QoS), shared: true})
		q.touch(w)
		return w.session.ID, room > 0
	})
	q.endHolders(g.queue)
}

// shareStandard chooses a connected member of each group that selects a standard message.
func (q *queues) shareStandard(m message.Message) {
	gs := &q.groups
	gs.matched = gs.index.Match(gs.matched[:0], m.Subject)
	slices.SortFunc(gs.matched, func(a, b *group) int { return cmp.Compare(a.queue.ID(), b.queue.ID()) })
	for _, g := range gs.matched {
		w, turn := g.connected.pick(g.turn, func(w *window) bool { return g.reads(w, m.Subject) })
		if w != nil {
			g.turn, g.turned = turn, true
			gs.touch(g)
			q.changes.Standard = append(q.changes.Standard, Standard{Session: w.session.ID, Shared: g.Text, Message: m})
		}
	}
}
