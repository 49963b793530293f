package grpcapi

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/recent"
)

func (s *service) Publish(ctx context.Context, r *pb.PublishRequest) (*pb.PublishResponse, error) {
	c := callOf(ctx)
	drafts, err := batchOf(r)
	var results []message.Result
	if err == nil {
		results, err = c.Publish(ctx, c.caller, &c.body.share, drafts)
	}
	c.body.share.Submitted()
	if err != nil {
		c.attempt = recent.Publishing(drafts, err)
	}
	return &pb.PublishResponse{Results: resultsOf(results)}, s.status(ctx, err)
}

// publisherCodec has no heartbeats, so that each response answers a request.
var publisherCodec = newCodec(encoder{}, false)

func (s *service) PublishStream(ctx context.Context, both *connect.BidiStream[pb.PublishRequest, pb.PublishResponse]) error {
	var refused atomic.Bool
	return s.status(ctx, callOf(ctx).stream(ctx, publisherCodec, passOn(both.Send), func(st *stream) error {
		st.body.share.Release()
		st.body.stream()
		readAll(ctx, st, both.Receive, func(ctx context.Context, r *pb.PublishRequest, before uint64) (owed bool, _ error) {
			drafts, err := batchOf(r)
			if err != nil || refused.Load() {
				return false, cmp.Or(err, io.EOF)
			}
			return true, st.session.Publish(ctx, drafts, func(outcome entry.Outcome) []byte {
				if outcome.Err != nil {
					refused.Store(true)
					return appendEnd(nil, before, outcome.Err)
				}
				return appendResponse(nil, answerFrame, nil, &pb.PublishResponse{Results: resultsOf(outcome.Results)})
			})
		})
		return nil
	}))
}
