package grpcapi

import (
	"context"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/wire"
)

var subscriberCodec = newCodec(encoder{}, true)

func (s *service) Subscribe(ctx context.Context, r *pb.SubscribeRequest, events *connect.ServerStream[pb.Event]) error {
	callOf(ctx).attempt.Subjects = r.Subjects
	options := wire.Options(nil).Text("cursor", r.Cursor).Number("last", int64(r.Last)).Number("conflate_ms", int64(r.ConflateMs)).
		Text("where", r.Where).List("order_by", r.OrderBy).Optional("limit", r.Limit).Optional("offset", r.Offset)
	if r.NoSnapshots {
		options = options.Text("snapshot", "none")
	}
	want, err := options.Subscribe(r.Subjects)
	if err != nil {
		return s.status(ctx, err)
	}

	// An event without a cursor of its own gets the last, so that a client can simply keep that of each.
	event, begun := &pb.Event{Cursor: r.Cursor}, false
	send := func(f frame) error {
		if begun = true; len(f.cursor) > 0 {
			event.Cursor = string(f.cursor)
		}
		event.ProtoReflect().SetUnknown(f.payload)
		defer event.ProtoReflect().SetUnknown(nil) // or it keeps the whole buffer
		return events.Send(event)
	}
	err = callOf(ctx).stream(ctx, subscriberCodec, send, func(st *stream) error {
		st.body.share.Release()
		if err := st.session.Channels.Admit(channelID, len(want.Patterns)); err != nil {
			return err
		}
		return st.session.Channels.Subscribe(ctx, channelID, want)
	})
	if err != nil && begun {
		err = resumable{err, event.Cursor}
	}
	return s.status(ctx, err)
}
