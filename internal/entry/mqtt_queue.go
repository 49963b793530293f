package entry

import "github.com/tidegate/tidegate/internal/record"

// An MQTTExchange passes on what has become of packets that a session was dealt, and then deals it more of its own queue.
// What a client has acknowledged counts even if the connection has ended or been taken over. Nothing else does then.
type MQTTExchange struct {
	Link    MQTTLink
	Time    int64
	Answers []MQTTAnswer
	Limit   int    // how many messages of its own queue it may then have in flight; zero deals none
	Unsent  uint64 // unless it is zero, the packets from this number on were never sent, and go back
}

// An MQTTAnswer names a packet by its number in the session. Unlike its id, that is never used again.
type MQTTAnswer struct {
	Packet uint64
	Step   MQTTStep
}

// An MQTTStep is what has become of a packet.
type MQTTStep uint8

// The steps.
const (
	MQTTDelivered MQTTStep = 1 + iota // PUBACK or PUBCOMP has come, or it was sent at QoS 0
	MQTTReceived                      // PUBREC has come
	MQTTRefused                       // by the client
	MQTTSkipped                       // by the server
	MQTTWithdrawn                     // skipped too, but the client may hold its id from before, so PUBREL and PUBCOMP follow
)

// MQTTShare deals the messages of a share group to its connected members, on whichever node.
type MQTTShare struct {
	Consumer uint64
	Time     int64
}

// MQTTOverflow ends the sessions of those of the consumers that are past their bound or, with Evict, of all of them.
type MQTTOverflow struct {
	Time      int64
	Consumers []uint64
	Evict     bool
}

// Size implements [Entry].
func (e MQTTExchange) Size() int64 { return smallSize + 12*int64(len(e.Answers)) }

// Size implements [Entry].
func (MQTTShare) Size() int64 { return smallSize }

// Size implements [Entry].
func (e MQTTOverflow) Size() int64 { return smallSize + 10*int64(len(e.Consumers)) }

func (e MQTTExchange) appendTo(dst []byte) []byte {
	dst = record.AppendUints(e.Link.appendTo(dst), uint64(e.Time), uint64(e.Limit), e.Unsent, uint64(len(e.Answers)))
	for _, a := range e.Answers {
		dst = record.AppendUints(dst, a.Packet, uint64(a.Step))
	}
	return dst
}

func readMQTTExchange(r *record.Reader) MQTTExchange {
	return MQTTExchange{
		Link: readMQTTLink(r), Time: r.Int(), Limit: int(r.Int()), Unsent: r.Uint(),
		Answers: record.List(r, func() MQTTAnswer { return MQTTAnswer{Packet: r.Uint(), Step: MQTTStep(r.Uint())} }),
	}
}

func (e MQTTOverflow) appendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendUints(dst, uint64(e.Time), record.Flags(e.Evict), uint64(len(e.Consumers))), e.Consumers...)
}

func readMQTTOverflow(r *record.Reader) (e MQTTOverflow) {
	e.Time = r.Int()
	r.Flags(&e.Evict)
	e.Consumers = record.List(r, r.Uint)
	return e
}
