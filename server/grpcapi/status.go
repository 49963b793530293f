package grpcapi

import (
	"context"
	"errors"
	"strconv"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/fault"
)

var codes = map[fault.Code]connect.Code{
	fault.BadRequest:          connect.CodeInvalidArgument,
	fault.BadSubject:          connect.CodeInvalidArgument,
	fault.Expired:             connect.CodeInvalidArgument,
	fault.Unauthorized:        connect.CodeUnauthenticated,
	fault.TokenExpired:        connect.CodeUnauthenticated,
	fault.Forbidden:           connect.CodePermissionDenied,
	fault.NotFound:            connect.CodeNotFound,
	fault.Conflict:            connect.CodeFailedPrecondition,
	fault.IdempotencyConflict: connect.CodeAlreadyExists,
	fault.Replaced:            connect.CodeAborted,
	fault.HistoryTrimmed:      connect.CodeOutOfRange,
	fault.UnknownCursor:       connect.CodeOutOfRange,
	fault.NoHistory:           connect.CodeOutOfRange,
	fault.ReportGone:          connect.CodeOutOfRange,
	fault.TooLarge:            connect.CodeResourceExhausted,
	fault.RateLimited:         connect.CodeResourceExhausted,
	fault.StorageFull:         connect.CodeResourceExhausted,
	fault.Overloaded:          connect.CodeUnavailable,
	fault.Unavailable:         connect.CodeUnavailable,
}

// A resumable is the cause that has ended a subscription, and the cursor from which that can go on.
type resumable struct {
	error
	cursor string
}

func (r resumable) Unwrap() error { return r.error }

// status counts a call's failure, and returns what its client is told.
func (s *service) status(ctx context.Context, err error) error {
	if _, ready := errors.AsType[*connect.Error](err); ready || err == nil {
		return err
	}
	if fault.Internal(err) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		s.Log.Error("a gRPC call failed", "error", err)
	}
	if c, ok := ctx.Value(callKey{}).(*call); ok { // the standard services have none
		c.noteRefusal(err)
	}
	e, cursor := *fault.Public(err), ""
	if r, ok := errors.AsType[resumable](err); ok && (e.Code == fault.TokenExpired || e.RetryAfter() > 0) {
		e.Message, cursor = e.Message+", then resume from the last cursor", r.cursor
	}
	s.refusals.WithLabelValues(string(e.Code)).Inc()
	return statusOf(&e, cursor)
}

func statusOf(e *fault.Error, cursor string) *connect.Error {
	info := &errdetails.ErrorInfo{Domain: "tidegate", Reason: string(e.Code), Metadata: map[string]string{"message": e.Message}}
	if e.Index != nil {
		info.Metadata["index"] = strconv.Itoa(*e.Index)
	}
	if e.MaxTTLMS != 0 {
		info.Metadata["max_ttl_ms"] = strconv.FormatInt(e.MaxTTLMS, 10)
	}
	if e.Seq != nil {
		info.Metadata["seq"] = strconv.FormatUint(*e.Seq, 10)
	}
	if cursor != "" {
		info.Metadata["cursor"] = cursor
	}
	details := []proto.Message{info}
	if wait := e.RetryAfter(); wait > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	}
	status := connect.NewError(codes[e.Code], errors.New(e.Message))
	for _, d := range details {
		if detail, err := connect.NewErrorDetail(d); err == nil {
			status.AddDetail(detail)
		}
	}
	return status
}

// failed is the failure of a verdict, which does not end its stream.
func failed(err error, ref uint64) *pb.Failed {
	e := fault.Public(err)
	f := &pb.Failed{Ref: ref, Code: string(e.Code), Message: e.Message, RetryAfterMs: e.RetryAfter().Milliseconds(), Seq: e.Seq}
	if e.Index != nil {
		f.Index = new(uint32(*e.Index))
	}
	return f
}
