package traffic

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/testkit"
)

func (v *visit) dialGRPC() pb.TidegateClient {
	transport := v.API.H2C()
	context.AfterFunc(v.ctx, transport.CloseIdleConnections)
	return pb.NewTidegateClient(transport, v.API.URL, connect.WithGRPC())
}

// checkStatus reports a call that the server has refused for good.
func (v *visit) checkStatus(err error) {
	if status := testkit.StatusOf(err); status.Info != nil && !status.Retry {
		v.Violation("refused by %s: %v", v.API.URL, err)
	}
}

// A grpcPublisher does not wait for each answer, and gives each message a key.
type grpcPublisher struct {
	outbox
}

func (p *grpcPublisher) visit(v *visit) {
	stream, err := v.dialGRPC().PublishStream(v.ctx)
	if err != nil {
		return
	}
	context.AfterFunc(v.ctx, func() { _ = stream.CloseRequest() }) // or the transport would wait for more of it
	send := func(number int, _ bool) error {
		return stream.Send(&pb.PublishRequest{Messages: []*pb.Draft{{
			Subject: p.subject, Data: &pb.Draft_Json{Json: strconv.Itoa(number)}, IdempotencyKey: fmt.Sprint(p.subject, "/", number),
		}}})
	}
	answers := incoming(v, func() (*pb.PublishResponse, error) {
		answer, err := stream.Receive()
		if err != nil {
			v.checkStatus(err)
			_ = stream.CloseResponse()
		}
		return answer, err
	})
	from := p.answered
	publish(v, &p.outbox, send, answers, func(answer *pb.PublishResponse) error {
		if p.answered == from {
			v.Connected()
		}
		p.acknowledge(v, answer.GetResults()[0].GetSeq())
		return nil
	})
}

// A grpcSubscriber resumes from its cursor.
type grpcSubscriber struct {
	cursor string
}

func (s *grpcSubscriber) visit(v *visit) {
	events, err := v.dialGRPC().Subscribe(v.ctx, &pb.SubscribeRequest{Subjects: []string{"/load/**"}, Cursor: s.cursor, NoSnapshots: true})
	if err != nil {
		v.checkStatus(err)
		return
	}
	defer events.Close()
	for events.Receive() {
		switch event := events.Msg().GetEvent().(type) {
		case *pb.Event_Subscribed:
			v.Connected()
		case *pb.Event_Synced:
			v.settle()
		case *pb.Event_Resync:
			v.Violation("%s cannot resume from %s: %s", v.API.URL, s.cursor, event.Resync.GetReason())
		case *pb.Event_Message:
			v.served()
			v.Received(Parse(event.Message.GetSubject(), []byte(event.Message.GetJson()), event.Message.GetSeq()))
		}
		s.cursor = cmp.Or(events.Msg().GetCursor(), s.cursor)
	}
	v.checkStatus(events.Err())
}
