package grpcapi

import (
	"maps"
	"slices"
	"strconv"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

var (
	qosNames = map[pb.Qos]message.QoS{pb.Qos_QOS_GUARANTEED: message.Guaranteed, pb.Qos_QOS_STANDARD: message.Standard}
	types    = map[push.Type]pb.MessageType{
		push.Snapshot: pb.MessageType_MESSAGE_TYPE_SNAPSHOT, push.Historical: pb.MessageType_MESSAGE_TYPE_HISTORICAL,
		push.Recovered: pb.MessageType_MESSAGE_TYPE_RECOVERED, push.Update: pb.MessageType_MESSAGE_TYPE_UPDATE,
		push.Consumed: pb.MessageType_MESSAGE_TYPE_CONSUMED,
	}
)

func qosOf(seq uint64) pb.Qos {
	if seq == 0 {
		return pb.Qos_QOS_STANDARD
	}
	return pb.Qos_QOS_GUARANTEED
}

func batchOf(r *pb.PublishRequest) ([]message.Draft, error) {
	if len(r.Messages) == 0 {
		return nil, fault.Errorf(fault.BadRequest, `"messages" is empty; give at least one`)
	}
	drafts, err := draftsOf(r.Messages)
	if err == nil && r.IdempotencyKey != "" {
		wire.KeyBatch(drafts, r.IdempotencyKey)
		err = wire.CheckKey(r.IdempotencyKey)
	}
	return drafts, err
}

func draftsOf(given []*pb.Draft) ([]message.Draft, error) {
	drafts := make([]message.Draft, len(given))
	for i := range given {
		if err := setDraft(&drafts[i], given[i]); err != nil {
			return nil, fault.AtIndex(i, err)
		}
	}
	return drafts, nil
}

func setDraft(d *message.Draft, given *pb.Draft) (err error) {
	d.Subject, d.Retained, d.QoS = given.Subject, given.Retained, qosNames[given.Qos]
	switch data := given.Data.(type) {
	case *pb.Draft_Json:
		d.Data, err = wire.CompactJSON([]byte(data.Json))
	case *pb.Draft_Bytes:
		d.Data, d.Binary = append([]byte{}, data.Bytes...), true
	default:
		d.Deleted = given.GetDeleted()
	}
	switch {
	case err != nil:
		return err
	case d.Data == nil && !d.Deleted:
		return fault.Errorf(fault.BadRequest, `the message has no data; give "json", "bytes" or "deleted": true`)
	case d.QoS == "" && given.Qos != pb.Qos_QOS_UNSPECIFIED:
		return fault.Errorf(fault.BadRequest, `"qos" is %d; it must be QOS_GUARANTEED or QOS_STANDARD`, given.Qos)
	}
	d.Append, d.Ephemeral = given.Append, given.Ephemeral
	if d.Headers, err = headersOf(given.Headers); err != nil {
		return err
	}
	var options wire.Options
	if given.IfSeq != nil {
		options = options.Text("if_seq", strconv.FormatUint(*given.IfSeq, 10))
	}
	return options.Text("reply_to", given.ReplyTo).Number("expires_at", given.ExpiresAt).
		Number("deliver_at", given.DeliverAt).Number("delay_ms", given.DelayMs).
		Text("idempotency_key", given.IdempotencyKey).Number("idempotency_ttl_ms", given.IdempotencyTtlMs).Draft(d, given.Supersedes)
}

// headersOf orders them by name, since a map has no order of its own.
func headersOf(given map[string]string) (message.Headers, error) {
	if len(given) == 0 {
		return "", nil
	}
	return message.NewHeaders(func(yield func(name, value string) bool) {
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if !yield(name, given[name]) {
				return
			}
		}
	})
}

func resultsOf(results []message.Result) []*pb.Result {
	list, values := make([]*pb.Result, len(results)), make([]pb.Result, len(results))
	for i, r := range results {
		v := &values[i]
		v.Subject, v.Qos, v.Seq, v.Duplicate = string(r.Subject), qosOf(r.Seq), r.Seq, r.Duplicate
		list[i] = v
	}
	return list
}

func messageOf(e *push.Encoded, why pb.MessageType) *pb.Message {
	envelope := e.Envelope()
	m := &pb.Message{
		Subject: string(e.Subject), Qos: qosOf(e.Seq), Retained: e.Retained(), ReplyTo: string(envelope.ReplyTo),
		ExpiresAt: e.ExpiresAt, Seq: e.Seq, Time: e.Time, Type: why, From: envelope.From, Append: envelope.Append,
	}
	if envelope.Headers != "" {
		m.Headers = maps.Collect(envelope.Headers.All())
	}
	switch data, binary := e.Data(); {
	case e.Deleted:
		m.Data = &pb.Message_Deleted{Deleted: true}
	case binary:
		m.Data = &pb.Message_Bytes{Bytes: data}
	default:
		m.Data = &pb.Message_Json{Json: string(data)}
	}
	return m
}

func windowOf(r *push.Result) *pb.Window {
	w := &pb.Window{Total: uint64(r.Total), Rows: make([]*pb.Run, len(r.Rows))}
	for i, run := range r.Rows {
		w.Rows[i] = &pb.Run{Count: uint32(run.Count)}
		if run.From != push.NewRows {
			w.Rows[i].Start = new(uint32(run.From))
		}
	}
	return w
}

func messagesOf(page []*push.Encoded) []*pb.Message {
	list := make([]*pb.Message, len(page))
	for i, e := range page {
		list[i] = messageOf(e, pb.MessageType_MESSAGE_TYPE_UNSPECIFIED)
	}
	return list
}
