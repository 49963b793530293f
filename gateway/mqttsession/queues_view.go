package mqttsession

import (
	"iter"
	"slices"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Queues is what the sessions are sent, for the rest of apply and for those who look between two batches.
type Queues struct{ *queues }

// Queues returns those of t.
func (t *Table) Queues() Queues {
	return Queues{&t.queues}
}

// QueueChanges are what a batch has done to them, beside what the consumers' own changes say.
type QueueChanges struct {
	Sessions []uint64 // whose window has changed or gone
	Groups   []uint64 // the consumers of those whose members have changed
	Standard []Standard
}

// A Standard is a standard message that a share group has given to one of its members.
type Standard struct {
	Session uint64
	Shared  string // the text of the filter
	Message message.Message
}

// Apply applies an [entry.MQTTExchange], an [entry.MQTTShare], an [entry.MQTTOverflow], or the [entry.Remove]
// of a consumer of MQTT.
func (q Queues) Apply(b *history.Batch, e entry.Entry) (outcome entry.Outcome) {
	q.batch = b
	switch e := e.(type) {
	case entry.MQTTExchange:
		q.now = e.Time
		q.exchange(e)
	case entry.MQTTShare:
		q.now = e.Time
		if g := q.groups.byID[e.Consumer]; g != nil {
			q.groups.touch(g)
			q.dealShared(g)
		}
	case entry.MQTTOverflow:
		q.now = e.Time
		if len(q.windows) > 0 {
			q.overflow(e)
		}
	case entry.Remove:
		q.now = b.State().Time
		if len(q.windows) == 0 || !q.consumers.MQTTQueue(e.Name).Exists() {
			return entry.Outcome{Err: consumer.NoSuchConsumer(e.Name)}
		}
		q.lose(q.consumers.MQTTQueue(e.Name))
	}
	return outcome
}

// Share passes on a standard message that has just been published.
func (q Queues) Share(m *message.Message) {
	if len(q.groups.byID) > 0 {
		q.shareStandard(*m)
	}
}

// End stores what a batch has changed, and returns that.
func (q Queues) End(b *history.Batch) QueueChanges {
	return q.end(b)
}

// A Packet is one that a session has been dealt.
type Packet struct {
	Number   uint64
	ID       uint16
	QoS      uint8
	Dup      bool   // it was dealt before the present connection, so the client may have it
	Received bool   // only its PUBREL and PUBCOMP are left
	Shared   string // the text of the filter, if it is from a group

	// These are zero if its message has gone.
	Seq     uint64
	Subject subject.Subject
	Size    int64
}

// A Window is that of one session.
type Window struct {
	queues *queues
	w      *window
}

// Window returns a session's, if it has one.
func (q Queues) Window(session uint64) (Window, bool) {
	w := q.windows[session]
	return Window{q.queues, w}, w != nil
}

// Serves reports whether a connection is the one that may be sent its packets.
func (v Window) Serves(connection uint64) bool {
	return !v.w.lost && v.w.session.Connection == connection
}

// Own returns the session's own consumer, which need not exist, and for how many of its messages the client has room.
func (v Window) Own() (_ consumer.MQTTQueue, room int) {
	return v.w.queue, v.w.ownRoom(v.w.session.Window)
}

// Groups returns the consumers of the session's groups.
func (v Window) Groups() (ids []uint64) {
	for sub := range shared(v.w.session.Subscriptions) {
		ids = append(ids, v.queues.groups.byText[sub.Text].queue.ID())
	}
	return ids
}

// After returns the packets past a number, in order.
func (v Window) After(number uint64) iter.Seq[Packet] {
	return func(yield func(Packet) bool) {
		for _, p := range v.w.from(number + 1) {
			out := Packet{Number: p.number, ID: idOf(p.number), QoS: p.qos, Dup: p.number <= v.w.resumed, Received: p.received}
			if m := v.flight(&p); m != nil {
				out.Seq, out.Subject, out.Size = m.Seq, m.Subject, m.Size
			}
			if g := v.queues.groups.byID[p.consumer]; g != nil {
				out.Shared = g.Text
			}
			if !yield(out) {
				return
			}
		}
	}
}

// Holds reports whether the message of a packet is still in flight.
func (v Window) Holds(number uint64) bool {
	p := v.w.find(number)
	return p != nil && v.flight(p) != nil
}

func (v Window) flight(p *packet) *consumer.Message {
	queue := v.w.queue
	if !queue.Exists() || queue.ID() != p.consumer {
		queue = v.queues.consumers.MQTTQueueByID(p.consumer)
	}
	if !queue.Exists() {
		return nil
	}
	return queue.Flight(v.w.session.ID, p.seq)
}

// Owner returns the session whose own consumer has the given id, or zero.
func (q Queues) Owner(id uint64) uint64 {
	if len(q.windows) == 0 || !q.consumers.MQTTQueueByID(id).Exists() {
		return 0
	}
	return q.consumers.MQTTQueueByID(id).Owner()
}

// Group returns the consumer with the given id if it is a group's. It also reports whether that has a message
// for a member that has room, among those that are wanted.
func (q Queues) Group(id uint64, wanted func(session uint64) bool) (_ consumer.MQTTQueue, ready bool) {
	g := q.groups.byID[id]
	if g == nil {
		return consumer.MQTTQueue{}, false
	}
	return g.queue, g.queue.Ready() && slices.ContainsFunc(g.connected, func(w *window) bool { return g.room(w) > 0 && wanted(w.session.ID) })
}

// Connected returns how many sessions of a consumer are connected, among those that are wanted.
func (q Queues) Connected(id uint64, wanted func(session uint64) bool) (n int) {
	if q.groups.byID[id] == nil && q.Owner(id) == 0 {
		return 0
	}
	for _, w := range q.readers(q.consumers.MQTTQueueByID(id)) {
		if w.session.Connection != 0 && wanted(w.session.ID) {
			n++
		}
	}
	return n
}
