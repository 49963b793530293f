package grpcapi

import (
	"cmp"
	"context"
	"errors"
	"io"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/recent"
)

var workerCodec = newCodec(encoder{worker: true}, true)

func (s *service) Consume(ctx context.Context, both *connect.BidiStream[pb.ConsumeRequest, pb.ConsumeResponse]) error {
	stop := interruptReads(callOf(ctx).request)
	want, err := receiveStart(both)
	callOf(ctx).attempt.Consumer = want.Consumer
	if !stop() {
		err = errStopping
	}
	if err != nil {
		return s.status(ctx, err)
	}
	return s.status(ctx, callOf(ctx).stream(ctx, workerCodec, passOn(both.Send), func(st *stream) error {
		channels := &st.session.Channels
		if err := channels.Admit(channelID, 0); err != nil {
			return err
		}
		if err := channels.Consume(ctx, channelID, want); err != nil {
			return err
		}
		share := st.body.next()
		share.Release()
		st.body.stream()
		readAll(ctx, st, both.Receive, func(ctx context.Context, r *pb.ConsumeRequest, _ uint64) (owed bool, _ error) {
			if r.GetPause() == nil {
				return r.Ref != 0, st.settle(ctx, r)
			}
			err := channels.Pause(channelID)
			st.session.Outbox.Reply(workerCodec.Encoder.AppendNotice(nil, push.Notice{Op: "paused"}))
			return false, err
		})
		return nil
	}))
}

func receiveStart(both *connect.BidiStream[pb.ConsumeRequest, pb.ConsumeResponse]) (wire.Consume, error) {
	first, err := both.Receive()
	if err != nil && !errors.Is(err, io.EOF) {
		return wire.Consume{}, err
	}
	start := first.GetStart()
	if start == nil {
		return wire.Consume{}, fault.Errorf(fault.BadRequest, `the first request has no "start"; send one that names the consumer`)
	}
	return wire.Options(nil).Text("consumer", start.Consumer).Number("max_in_flight", int64(start.MaxInFlight)).Consume()
}

// settle passes a verdict on. Its failure is an answer, and the worker goes on.
func (s *stream) settle(ctx context.Context, r *pb.ConsumeRequest) error {
	ref := r.Ref
	reply := func(outcome entry.Outcome) []byte {
		var answer pb.ConsumeResponse
		switch {
		case outcome.Err != nil:
			answer.Response = &pb.ConsumeResponse_Failed{Failed: failed(outcome.Err, ref)}
		case ref != 0:
			answer.Response = &pb.ConsumeResponse_Settled{Settled: &pb.Settled{Ref: ref, Duplicate: outcome.Changed == 0, Results: resultsOf(outcome.Results)}}
		default:
			return nil
		}
		if ref == 0 {
			return appendResponse(nil, eventFrame, nil, &answer)
		}
		return appendResponse(nil, answerFrame, nil, &answer)
	}
	verdict, err := verdictOf(r)
	drafts, draftErr := draftsOf(r.GetAck().GetPublish())
	if err := cmp.Or(err, draftErr); err != nil {
		s.session.NoteRefusal(recent.Attempt{Action: recent.Settle}, err)
		s.session.Outbox.Reply(reply(entry.Outcome{Err: err}))
		return nil
	}
	return s.session.Settle(context.WithoutCancel(ctx), verdict, drafts, reply) // it counts even if the worker has gone since
}

func verdictOf(r *pb.ConsumeRequest) (consume.Answer, error) {
	receipt := func(text string) wire.Options { return wire.Options(nil).Text("receipt", text) }
	switch v := r.Request.(type) {
	case *pb.ConsumeRequest_Ack:
		if v.Ack.Reply == "" {
			return receipt(v.Ack.Receipt).Answer("ack")
		}
		reply, err := wire.CompactJSON([]byte(v.Ack.Reply))
		if err != nil {
			return consume.Answer{}, fault.Errorf(fault.BadRequest, `"reply": %s`, fault.Public(err).Message)
		}
		return receipt(v.Ack.Receipt).Text("reply", string(reply)).Answer("ack")
	case *pb.ConsumeRequest_Nack:
		return receipt(v.Nack.Receipt).Text("error", v.Nack.Error).Number("delay_ms", v.Nack.DelayMs).Answer("nack")
	case *pb.ConsumeRequest_Reject:
		return receipt(v.Reject.Receipt).Text("error", v.Reject.Error).Answer("reject")
	case *pb.ConsumeRequest_Postpone:
		return receipt(v.Postpone.Receipt).Number("delay_ms", v.Postpone.DelayMs).Answer("postpone")
	case *pb.ConsumeRequest_Extend:
		return receipt(v.Extend.Receipt).Answer("extend")
	default:
		return consume.Answer{}, fault.Errorf(fault.BadRequest, `after "start", a request must be ack, nack, reject, postpone, extend or pause`)
	}
}
