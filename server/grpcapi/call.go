package grpcapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
)

// A call is a request from a known caller, to a host that is ready. The gateway checks the caller's grant.
type call struct {
	*session.Host
	caller *grant.Caller
	from   netip.Addr

	request  *http.Request
	body     body
	response response
	answer   fair.Turn // while a page is being made
	release  func()    // ends the count of a large answer; may be nil

	// What a failure of the call is recorded as.
	attempt  recent.Attempt
	streamed bool // its session has opened, so that records the end
}

// actions are by procedure.
var actions = map[string]string{
	pb.TidegatePublishProcedure: recent.Publish, pb.TidegatePublishStreamProcedure: recent.Publish,
	pb.TidegateSubscribeProcedure: recent.Subscribe, pb.TidegateConsumeProcedure: recent.Consume,
	pb.TidegateSnapshotProcedure: recent.Read, pb.TidegateHistoryProcedure: recent.Read,
}

// noteRefusal records a failure for the call's user, if it has a token that was well signed.
func (c *call) noteRefusal(err error) {
	if c.Host != nil && !c.streamed {
		c.attempt.Action = cmp.Or(actions[c.request.URL.Path], recent.Request)
		c.Events.Refused(recent.Client{Caller: c.caller, Transport: "grpc", Address: c.from}, c.attempt, err)
	}
}

type callKey struct{}

func callOf(ctx context.Context) *call {
	return ctx.Value(callKey{}).(*call)
}

func (c *call) finish() {
	c.response.finish()
	c.body.share.Release()
	if c.release != nil {
		c.release()
	}
}

// A body is the requests of a call. Each counts against the node's budget as it is read.
type body struct {
	call   *call
	source io.ReadCloser
	single bool // the call has one request

	streamed *bufio.Reader // over source; nil unless the call has many requests
	share    admit.Share   // of the request that is being read
	size     int           // of the same, so far
	prefix   [5]byte       // of the same: whether it is compressed, and its length
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.streamed != nil {
		n, err = b.streamed.Read(p)
	} else {
		n, err = b.source.Read(p)
	}
	whole, refusal := b.count(p[:n])
	if whole && b.single {
		if err = b.awaitEnd(); err != nil {
			n, whole = 0, false
		}
	}
	if whole {
		refusal = b.complete()
	}
	if refusal != nil {
		return 0, statusOf(fault.Public(refusal), "")
	}
	if err != nil && b.share.Lost() {
		return 0, statusOf(fault.Public(admit.ErrInboundFull), "")
	}
	return n, err
}

// count charges for a part of a request. It reports whether that was the last.
func (b *body) count(part []byte) (whole bool, _ error) {
	before := b.size
	b.size += len(part)
	copy(b.prefix[min(before, len(b.prefix)):], part)
	long := b.size > admit.FreeBytes
	if long && b.streamed != nil && before <= admit.FreeBytes { // or one that is never finished would keep its share for good
		b.call.response.setReadDeadline(time.Now().Add(b.call.Config.Load().Limits.BodyTimeout))
	}
	if long {
		if err := b.share.Take(len(part)); err != nil {
			return false, err
		}
	}
	return len(part) > 0 && b.size == len(b.prefix)+int(binary.BigEndian.Uint32(b.prefix[1:])), nil
}

// awaitEnd waits for the end of the stream after a call's only request. The library
// does so too, but by then the request would have a turn, and could not be taken back.
func (b *body) awaitEnd() error {
	switch _, err := io.ReadFull(b.source, make([]byte, 1)); {
	case err == nil:
		return connect.NewError(connect.CodeUnimplemented, errors.New("this call takes one request, and got more"))
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// complete waits for the turn in which the library may decode a request.
func (b *body) complete() error {
	defer b.share.Parsed() // the library may read on before it decodes
	complete := b.share.CompleteSoon
	if b.streamed != nil {
		complete = b.share.Complete
	}
	return complete(b.call.request.Context(), b.size > admit.FreeBytes || b.prefix[0] != 0)
}

// Dismiss implements [admit.Dismisser].
func (b *body) Dismiss(uint16, error) {
	b.call.response.setReadDeadline(time.Now())
}

func (b *body) Close() error {
	return b.source.Close()
}

// stream prepares for many requests, with any time between them. HTTP/2 makes each read dear, so it reads ahead.
func (b *body) stream() {
	b.streamed = bufio.NewReaderSize(b.source, 16<<10)
	b.call.response.setReadDeadline(time.Time{})
}

// next ends one of many requests, and returns its share.
func (b *body) next() admit.Share {
	if b.size > admit.FreeBytes {
		b.call.response.setReadDeadline(time.Time{})
	}
	share := b.share
	b.share, b.size = b.call.Limits.Share(b.call.caller.Payer(), b), 0
	return share
}

// A response is the answers of a call. Any goroutine may dismiss it.
type response struct {
	http.ResponseWriter
	gathering bool   // the library's writes wait in gathered, so that many messages share one frame and one flush
	gathered  []byte // from the pool of buffers

	mu       sync.Mutex
	final    bool // the deadline for writes is the last
	finished bool // the handler has returned
}

func (r *response) Write(p []byte) (int, error) {
	if !r.gathering {
		return r.ResponseWriter.Write(p)
	}
	r.gathered = append(r.gathered, p...)
	return len(p), nil
}

// Flush implements [http.Flusher].
func (r *response) Flush() {
	if !r.gathering {
		_ = http.NewResponseController(r.ResponseWriter).Flush() // fails only if the client has gone
	}
}

// sendGathered waits for as long as the client's flow control holds it back.
func (r *response) sendGathered() error {
	_, err := r.ResponseWriter.Write(r.gathered)
	return cmp.Or(err, http.NewResponseController(r.ResponseWriter).Flush())
}

// Dismiss implements [admit.Dismisser].
func (r *response) Dismiss(uint16, error) {
	r.setWriteDeadline(time.Now(), true)
}

// The deadlines fail only if the client has gone.

func (r *response) setReadDeadline(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished {
		_ = http.NewResponseController(r.ResponseWriter).SetReadDeadline(t)
	}
}

func (r *response) setWriteDeadline(t time.Time, final bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.final {
		r.final = final
		_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(t)
	}
}

func (r *response) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.final, r.finished = true, true
}
