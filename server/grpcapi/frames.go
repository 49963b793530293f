package grpcapi

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/proto"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/wire"
)

// A session's outbox holds bytes, and readers share them. These frames are what it holds for a stream.
// They never leave the node: the stream sends the message in each through the library.
type frame struct {
	kind    frameKind
	cursor  []byte // of an event that has one of its own
	after   uint64 // how many answers must go out before an end
	payload []byte // a response in protobuf or, of an end, its error in JSON if it has one
}

type frameKind uint64

const (
	eventFrame  frameKind = iota
	answerFrame           // a request is waiting for it
	endFrame
)

func (f frame) appendTo(dst []byte) []byte {
	return record.AppendField(record.AppendField(record.AppendUints(dst, uint64(f.kind), f.after), f.cursor), f.payload)
}

func readFrame(r *record.Reader) frame {
	return frame{kind: frameKind(r.Uint()), after: r.Uint(), cursor: r.Field(), payload: r.Field()}
}

func appendResponse(dst []byte, kind frameKind, cursor []byte, m proto.Message) []byte {
	payload, _ := proto.Marshal(m) // it fails only for text that is not UTF-8
	return frame{kind: kind, cursor: cursor, payload: payload}.appendTo(dst)
}

// appendEnd ends a stream with err, which may be nil, once so many answers have gone out.
func appendEnd(dst []byte, after uint64, err error) []byte {
	f := frame{kind: endFrame, after: after}
	if err != nil {
		f.payload = wire.Marshal(fault.Public(err))
	}
	return f.appendTo(dst)
}

// err returns that of an end.
func (f frame) err() error {
	if len(f.payload) == 0 {
		return nil
	}
	e := new(fault.Error)
	return cmp.Or(json.Unmarshal(f.payload, e), error(e))
}

// encoder implements [push.Encoder]. A subscription's frames hold a [pb.Event], and a worker's a [pb.ConsumeResponse].
type encoder struct{ worker bool }

func (encoder) AppendHeader(dst []byte, h push.Header) []byte {
	return append(dst, byte(types[h.Type]))
}

func (encoder) AppendMessage(dst, header []byte, m *push.Encoded, withCursor bool) []byte {
	var cursor []byte
	if withCursor {
		cursor = m.Cursor()
	}
	return appendResponse(dst, eventFrame, cursor, &pb.Event{Event: &pb.Event_Message{Message: messageOf(m, pb.MessageType(header[0]))}})
}

func (encoder) AppendDelivery(dst, header []byte, d *push.Delivery) []byte {
	return appendResponse(dst, eventFrame, nil, &pb.ConsumeResponse{Response: &pb.ConsumeResponse_Delivery{Delivery: &pb.Delivery{
		Message: messageOf(&d.Encoded, pb.MessageType(header[0])),
		Receipt: string(wire.AppendReceipt(nil, d.Receipt)), MessageId: d.MessageID(), Attempt: d.Attempt,
	}}})
}

func (e encoder) AppendNotice(dst []byte, n push.Notice) []byte {
	if e.worker {
		return appendResponse(dst, eventFrame, nil, workerNotice(&n))
	}
	var cursor []byte
	if n.Cursor != (message.Cursor{}) {
		cursor = n.Cursor.Append(nil)
	}
	return appendResponse(dst, eventFrame, cursor, subscriptionNotice(&n))
}

func (encoder) AppendError(dst []byte, _ int64, err error) []byte {
	return appendEnd(dst, 0, err)
}

// heartbeat is the op of a notice that only this package makes.
const heartbeat = "heartbeat"

func subscriptionNotice(n *push.Notice) *pb.Event {
	e, notice := new(pb.Event), new(pb.Notice)
	switch n.Op {
	case "subscribed":
		e.Event = &pb.Event_Subscribed{Subscribed: notice}
	case "synced":
		e.Event = &pb.Event_Synced{Synced: &pb.Synced{Full: n.Full != nil && *n.Full}}
	case "resync":
		e.Event = &pb.Event_Resync{Resync: &pb.Resync{Reason: string(n.Reason)}}
	case "behind":
		e.Event = &pb.Event_Behind{Behind: notice}
	case "progress":
		e.Event = &pb.Event_Progress{Progress: notice}
	case "window":
		e.Event = &pb.Event_Window{Window: windowOf(n.Window)}
	case heartbeat:
		e.Event = &pb.Event_Heartbeat{Heartbeat: notice}
	}
	return e
}

func workerNotice(n *push.Notice) *pb.ConsumeResponse {
	r := new(pb.ConsumeResponse)
	switch n.Op {
	case "subscribed":
		r.Response = &pb.ConsumeResponse_Started{Started: &pb.Started{AckTimeoutMs: n.AckTimeoutMS, Dropped: n.Dropped}}
	case "dropped":
		r.Response = &pb.ConsumeResponse_Dropped{Dropped: &pb.Dropped{Count: n.Count, Total: n.Dropped}}
	case "paused":
		r.Response = &pb.ConsumeResponse_Paused{Paused: new(pb.Notice)}
	case heartbeat:
		r.Response = &pb.ConsumeResponse_Heartbeat{Heartbeat: new(pb.Notice)}
	}
	return r
}
