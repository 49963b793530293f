package entry

import (
	"math"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// MQTTRetained changes what a session keeps of the retained messages that it is being sent, so that another
// connection can go on with them. It sets the flights, then removes those that are finished, and then sets the walks in order.
type MQTTRetained struct {
	Time     int64
	Link     MQTTLink
	Limits   MQTTLimits
	Flights  []RetainedFlight
	Finished []uint64 // by number
	Walks    []RetainedWalk
}

// A RetainedFlight is a retained message that a client may have been sent at QoS 1 or 2, and has not finished.
type RetainedFlight struct {
	Number         uint64          // gives its order and its packet id; never zero
	Subject        subject.Subject // empty once it is received or erased
	Seq            uint64          // tells it from the subject's later ones
	SubscriptionID uint32
	QoS            uint8
	Received       bool // only its PUBREL and PUBCOMP are left
}

// A RetainedWalk is the retained messages that a subscription has yet to be sent.
type RetainedWalk struct {
	Filter string
	After  subject.Subject // they are those of the subjects past this one
	Seq    uint64          // that were published no later than this
	Done   bool            // there are none
}

// Empty reports whether e changes nothing.
func (e *MQTTRetained) Empty() bool {
	return len(e.Flights)+len(e.Finished)+len(e.Walks) == 0
}

// Size returns a bound on the bytes of f, in memory and when stored.
func (f RetainedFlight) Size() int64 { return 64 + int64(len(f.Subject)) }

// Size returns a bound on the bytes of w, in memory and when stored.
func (w RetainedWalk) Size() int64 { return 64 + int64(len(w.Filter)+len(w.After)) }

// Size implements [Entry].
func (e MQTTRetained) Size() int64 {
	size := 2*smallSize + 10*int64(len(e.Finished))
	for _, f := range e.Flights {
		size += f.Size()
	}
	for _, w := range e.Walks {
		size += w.Size()
	}
	return size
}

// AppendTo appends the stored form of f, without its number.
func (f RetainedFlight) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(dst, f.Subject), f.Seq, uint64(f.SubscriptionID), uint64(f.QoS), record.Flags(f.Received))
}

// ReadRetainedFlight undoes [RetainedFlight.AppendTo].
func ReadRetainedFlight(r *record.Reader, number uint64) RetainedFlight {
	f := RetainedFlight{
		Number: number, Subject: subject.Subject(r.Field()), Seq: r.Uint(), SubscriptionID: uint32(readUpTo(r, math.MaxUint32)), QoS: uint8(readUpTo(r, 2)),
	}
	r.Flags(&f.Received)
	r.Damaged = r.Damaged || number == 0 || f.QoS == 0
	return f
}

// AppendTo appends the stored form of w, without its filter.
func (w RetainedWalk) AppendTo(dst []byte) []byte {
	return record.AppendUints(record.AppendField(dst, w.After), w.Seq, record.Flags(w.Done))
}

// ReadRetainedWalk undoes [RetainedWalk.AppendTo].
func ReadRetainedWalk(r *record.Reader, filter string) RetainedWalk {
	w := RetainedWalk{Filter: filter, After: subject.Subject(r.Field()), Seq: r.Uint()}
	r.Flags(&w.Done)
	return w
}

func (e MQTTRetained) appendTo(dst []byte) []byte {
	dst = record.AppendUints(e.Limits.appendTo(e.Link.appendTo(dst)), uint64(e.Time), uint64(len(e.Flights)))
	for _, f := range e.Flights {
		dst = f.AppendTo(record.AppendUints(dst, f.Number))
	}
	dst = record.AppendUints(record.AppendUints(dst, uint64(len(e.Finished))), e.Finished...)
	dst = record.AppendUints(dst, uint64(len(e.Walks)))
	for _, w := range e.Walks {
		dst = w.AppendTo(record.AppendField(dst, w.Filter))
	}
	return dst
}

func readMQTTRetained(r *record.Reader) MQTTRetained {
	return MQTTRetained{
		Link: readMQTTLink(r), Limits: readMQTTLimits(r), Time: r.Int(),
		Flights:  record.List(r, func() RetainedFlight { return ReadRetainedFlight(r, r.Uint()) }),
		Finished: record.List(r, r.Uint),
		Walks:    record.List(r, func() RetainedWalk { return ReadRetainedWalk(r, string(r.Field())) }),
	}
}
