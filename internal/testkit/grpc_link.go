package testkit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
)

// A GRPCLink is one gRPC stream that takes and gives the frames of a WebSocket, so that the same
// checks serve both. Its first frame, which is subscribe, consume or publish, chooses the call.
type GRPCLink struct {
	transport *H2C
	client    pb.TidegateClient
	ctx       context.Context
	cancel    context.CancelFunc

	next    func() (JSON, error)
	verdict func(*pb.ConsumeRequest) error
}

type linkRequest struct {
	Op, Cursor, Consumer, Receipt, Error string
	Subjects                             []string
	Last                                 uint32
	Where                                json.RawMessage
	OrderBy                              []string `json:"order_by"`
	Limit, Offset                        *uint32
	MaxInFlight                          uint32 `json:"max_in_flight"`
	Ref                                  uint64
	Reply                                json.RawMessage
	Messages, Publish                    []linkDraft
}

type linkDraft struct {
	Subject, QoS string
	Data         json.RawMessage
	Deleted      bool
	Retained     *bool
	Key          string `json:"idempotency_key"`
	DelayMS      int64  `json:"delay_ms"`
	Supersedes   []string
}

func draftsOf(given []linkDraft) (drafts []*pb.Draft) {
	for _, d := range given {
		draft := &pb.Draft{
			Subject: d.Subject, Data: &pb.Draft_Json{Json: string(d.Data)}, Qos: pb.Qos(pb.Qos_value["QOS_"+strings.ToUpper(d.QoS)]),
			Retained: d.Retained, IdempotencyKey: d.Key, DelayMs: d.DelayMS, Supersedes: d.Supersedes,
		}
		if d.Deleted {
			draft.Data = &pb.Draft_Deleted{Deleted: true}
		}
		drafts = append(drafts, draft)
	}
	return drafts
}

// TrySend implements [Link].
func (l *GRPCLink) TrySend(frame any) error {
	var r linkRequest
	if err := json.Unmarshal(encode(frame), &r); err != nil {
		return err
	}
	switch r.Op {
	case "subscribe":
		events, err := l.client.Subscribe(l.ctx, &pb.SubscribeRequest{
			Subjects: r.Subjects, Cursor: r.Cursor, Last: r.Last, Where: string(r.Where), OrderBy: r.OrderBy, Limit: r.Limit, Offset: r.Offset,
		})
		l.next = func() (JSON, error) {
			if !events.Receive() {
				return nil, cmp.Or(events.Err(), io.EOF)
			}
			return eventFrame(events.Msg()), nil
		}
		return err
	case "publish":
		return open(l, l.client.PublishStream, &pb.PublishRequest{Messages: draftsOf(r.Messages)}, nil, func(r *pb.PublishResponse) JSON {
			return JSON{"op": "published", "results": resultFrames(r.Results)}
		})
	case "consume":
		start := &pb.ConsumeRequest{Request: &pb.ConsumeRequest_Start{Start: &pb.Start{Consumer: r.Consumer, MaxInFlight: r.MaxInFlight}}}
		return open(l, l.client.Consume, start, &l.verdict, workerFrame)
	case "ack":
		return l.verdict(&pb.ConsumeRequest{Ref: r.Ref, Request: &pb.ConsumeRequest_Ack{Ack: &pb.Ack{
			Receipt: r.Receipt, Publish: draftsOf(r.Publish), Reply: string(r.Reply),
		}}})
	case "nack":
		return l.verdict(&pb.ConsumeRequest{Ref: r.Ref, Request: &pb.ConsumeRequest_Nack{Nack: &pb.Nack{Receipt: r.Receipt, Error: r.Error}}})
	default:
		return errors.New("a link over gRPC has no " + r.Op)
	}
}

func open[Request, Response any](
	l *GRPCLink, call func(context.Context) (*connect.BidiStreamForClientSimple[Request, Response], error),
	first *Request, send *func(*Request) error, frameOf func(*Response) JSON,
) error {
	both, err := call(l.ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(l.ctx, func() { _ = both.CloseRequest() }) // or the transport would wait for more of it
	if send != nil {
		*send = both.Send
	}
	l.next = func() (JSON, error) {
		response, err := both.Receive()
		if err != nil {
			return nil, err
		}
		return frameOf(response), nil
	}
	if err := both.Send(first); !errors.Is(err, io.EOF) { // whose cause comes with the next frame
		return err
	}
	return nil
}

// TryNext implements [Link]. A status from the server is an error frame, and the last.
func (l *GRPCLink) TryNext(ctx context.Context) (Frame, error) {
	defer context.AfterFunc(ctx, l.cancel)()
	frame, err := l.next()
	if s := StatusOf(err); s.Info != nil {
		frame, err = JSON{"op": "error", "code": s.Info.GetReason(), "message": s.Info.GetMetadata()["message"], "retry": s.Retry}, nil
		l.next = func() (JSON, error) { return nil, io.EOF }
	}
	if err != nil {
		return Frame{}, err
	}
	return ParseFrame(encode(frame))
}

// Cut implements [Link].
func (l *GRPCLink) Cut() {
	l.cancel()
	l.transport.CloseIdleConnections()
}

func lastWord(name interface{ String() string }) string {
	text := name.String()
	return strings.ToLower(text[strings.LastIndexByte(text, '_')+1:])
}

func resultFrames(results []*pb.Result) (frames []JSON) {
	for _, r := range results {
		frames = append(frames, JSON{"subject": r.Subject, "qos": lastWord(r.Qos), "seq": r.Seq, "duplicate": r.Duplicate})
	}
	return frames
}

func messageFrame(m *pb.Message) JSON {
	f := JSON{"op": "message", "type": lastWord(m.Type), "subject": m.Subject, "qos": lastWord(m.Qos), "seq": m.Seq, "time": m.Time, "deleted": m.GetDeleted()}
	if m.GetJson() != "" {
		f["data"] = json.RawMessage(m.GetJson())
	}
	if !m.Retained {
		f["retained"] = false
	}
	return f
}

func windowFrame(w *pb.Window) JSON {
	rows := make([]any, len(w.Rows))
	for i, run := range w.Rows {
		rows[i] = run.Count
		if run.Start != nil {
			rows[i] = []uint32{*run.Start, run.Count}
		}
	}
	return JSON{"total": w.Total, "rows": rows}
}

func eventFrame(e *pb.Event) JSON {
	f := JSON{"full": e.GetSynced().GetFull(), "reason": e.GetResync().GetReason()}
	if m := e.GetMessage(); m != nil {
		f = messageFrame(m)
	}
	if w := e.GetWindow(); w != nil {
		f = windowFrame(w)
	}
	reflected := e.ProtoReflect()
	f["op"], f["cursor"] = strings.Replace(string(reflected.WhichOneof(reflected.Descriptor().Oneofs().Get(0)).Name()), "heartbeat", "ping", 1), e.Cursor
	return f
}

func workerFrame(r *pb.ConsumeResponse) JSON {
	switch r := r.Response.(type) {
	case *pb.ConsumeResponse_Delivery:
		f := messageFrame(r.Delivery.Message)
		f["receipt"], f["message_id"], f["attempt"] = r.Delivery.Receipt, r.Delivery.MessageId, r.Delivery.Attempt
		return f
	case *pb.ConsumeResponse_Started:
		return JSON{"op": "subscribed"}
	case *pb.ConsumeResponse_Settled:
		return JSON{"op": "ok", "ref": r.Settled.Ref, "duplicate": r.Settled.Duplicate, "results": resultFrames(r.Settled.Results)}
	case *pb.ConsumeResponse_Failed:
		return JSON{"op": "error", "ref": r.Failed.Ref, "code": r.Failed.Code, "message": r.Failed.Message, "retry": r.Failed.RetryAfterMs > 0}
	default:
		return JSON{"op": "ping"}
	}
}
