package mqtt

import (
	"slices"
	"sync"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fifo"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// Retained messages have the packet ids that a session's queue does not use.
const (
	firstRetainedID = mqttsession.MaxPacketID + 1
	retainedIDs     = 1<<16 - firstRetainedID
)

// retained is the retained messages that a connection has under way. Walks find them a page at a time, the session
// stores those at QoS 1 and 2 if it can be resumed, and then the sender sends them. The lock of subs guards all
// that is not set at the start, and the callers of the methods in this file hold it.
type retained struct {
	subs    *subscriptions
	durable bool

	walks      []*walk                  // that have more pages
	ready      []*retainedItem          // to be sent, in order
	flights    map[uint16]*retainedItem // those at QoS 1 and 2, until they are finished
	unfinished int                      // of all items
	resending  int                      // how many of the ready ones are from an earlier connection
	number     uint64                   // of the latest flight
	first      bool                     // it goes before the queue in the sender's next step

	// For the next step.
	unsaved      entry.MQTTRetained
	moved        []*walk  // whose records are out of date
	releases     []uint16 // the PUBRELs that follow it
	owedReleases int      // the same, and those of the step that is under way

	stepping sync.Mutex // held for a step, and taken before the lock of subs
	worker   sync.WaitGroup
	working  bool
	closed   bool
}

// A retainedItem names a retained message, which is looked up only as it is sent. So a client that is stuck holds
// none in memory, and gets none that has been erased meanwhile. In a walk, an item without a subject is its end.
type retainedItem struct {
	entry.RetainedFlight
	walk *walk // nil if it is from an earlier connection

	sent, reserved bool
}

func (it *retainedItem) id() uint16 {
	if it.QoS == 0 {
		return 0
	}
	return uint16(firstRetainedID + it.Number%retainedIDs)
}

// sendNext sends or drops the first item that is ready, and reports whether it could.
func (r *retained) sendNext(out *push.Buffer) bool {
	if len(r.ready) == 0 || r.closed {
		return false
	}
	it := r.ready[0]
	switch {
	case it.walk != nil && !r.send(out, it):
		return false
	case it.walk != nil:
	case it.sent || r.resend(out, it):
		r.resending--
	default:
		return false
	}
	fifo.Pop(&r.ready)
	r.proceed()
	return true
}

func (r *retained) send(out *push.Buffer, it *retainedItem) bool {
	w := it.walk
	switch {
	case w.sub.walk != w:
		r.finish(it)
		return true
	case w.sub.held():
		return false
	case it.Subject == "":
		w.sub.walk = nil
		w.sub.waker.Wake()
		r.finish(it)
		return true
	}
	m, ok := r.subs.conn.Host().Gateway.Reader.RetainedOf(it.Subject)
	ok = ok && m.Seq == it.Seq && w.includes(m)
	if ok && it.QoS > 0 && !r.reserve(it) {
		return false
	}
	w.sent = it.Subject
	if !ok || !r.publish(out, it, m.Encoded) || it.QoS == 0 {
		r.finish(it)
	}
	return true
}

// resend sends an item of an earlier connection again. Where it cannot, the client may still hold its id at QoS 2, and needs the PUBREL.
func (r *retained) resend(out *push.Buffer, it *retainedItem) bool {
	c := r.subs.conn
	if it.Received {
		r.reserve(it)
		it.sent, out.Bytes = true, appendRelease(out.Bytes, c.peer.version, it.id())
		return true
	}
	var m gateway.RetainedMessage
	ok := it.Subject != "" // or it has been erased
	if ok {
		m, ok = c.Host().Gateway.Reader.RetainedOf(it.Subject)
	}
	if ok {
		subs := (*sender)(r.subs).match(nil, gateway.Sending{Message: m.Encoded})
		if slices.ContainsFunc(subs, (*subscription).held) {
			return false
		}
		ok = m.Seq == it.Seq && (len(subs) > 0 || tokenCovers(c.Caller(), it.Subject))
	}
	switch {
	case ok && !r.reserve(it):
		return false
	case ok && r.publish(out, it, m.Encoded):
	case it.QoS == 2:
		r.receive(it)
	default:
		r.finish(it)
	}
	return true
}

// reserve reports whether the item has a place in the client's window.
func (r *retained) reserve(it *retainedItem) bool {
	it.reserved = it.reserved || r.subs.conn.mqtt.Outgoing.Reserve()
	return it.reserved
}

// publish uses no topic alias, since these would go to topics that may never come again.
func (r *retained) publish(out *push.Buffer, it *retainedItem, m *push.Encoded) (fits bool) {
	options := publishOptions{version: r.subs.conn.peer.version, qos: it.QoS, id: it.id(), dup: it.walk == nil, retain: true}
	if it.SubscriptionID != 0 {
		options.subscriptionIDs = []uint32{it.SubscriptionID}
	}
	it.sent = true
	return (*sender)(r.subs).appendPublish(out, m, options)
}

// answer reports whether a step fits a flight. A client that has come back may answer before that is sent again.
func (r *retained) answer(id uint16, step gateway.Step) bool {
	it := r.flights[id]
	switch {
	case it == nil || !it.sent && it.walk != nil:
		return false
	case step == gateway.Received && it.QoS == 2:
		r.receive(it)
	case step == gateway.Acked && it.QoS == 1, step == gateway.Refused && !it.Received, step == gateway.Completed && it.Received:
		r.finish(it)
	default:
		return false
	}
	it.sent = true
	r.proceed()
	return true
}

func (r *retained) receive(it *retainedItem) {
	if !it.Received {
		it.Received, it.Subject = true, ""
		r.save(it)
	}
	r.reserve(it)
	r.release(it.id())
}

func (r *retained) save(it *retainedItem) {
	if r.durable {
		r.unsaved.Flights = append(r.unsaved.Flights, it.RetainedFlight)
	}
}

// release sends a PUBREL once all before it is durable.
func (r *retained) release(id uint16) {
	switch {
	case !r.durable:
		r.subs.conn.send(&packet.Ack{Type: packet.PUBREL, ID: id})
	case !slices.Contains(r.releases, id):
		r.releases = append(r.releases, id)
		r.owedReleases++
		r.proceed()
	}
}

func (r *retained) finish(it *retainedItem) {
	r.unfinished--
	if it.QoS == 0 {
		return
	}
	delete(r.flights, it.id())
	if r.durable {
		r.unsaved.Finished = append(r.unsaved.Finished, it.Number)
	}
	if it.reserved {
		r.subs.conn.mqtt.Outgoing.Unreserve()
	}
}
