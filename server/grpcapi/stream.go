package grpcapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

// writeBytes is what one write gathers.
const writeBytes = 32 << 10

// channelID is that of a stream's one subscription or worker.
const channelID = 1

func newCodec(e encoder, heartbeats bool) *session.Codec {
	c := &session.Codec{
		Name: "grpc", Encoder: e, WriteBytes: writeBytes,
		Farewell: func(_ session.Transport, ending session.Ending) []byte { return appendEnd(nil, 0, ending.Cause) },
	}
	if heartbeats { // they keep proxies from taking the stream for dead
		c.Heartbeat = e.AppendNotice(nil, push.Notice{Op: heartbeat})
	}
	return c
}

// A stream is the [session.Transport] of a call that lasts. The call's own goroutine writes.
type stream struct {
	*call
	session session.Session
	woken   chan struct{}
	timer   *time.Timer
	cut     atomic.Bool

	// These are the writer's.
	send     func(frame) error
	written  *[]byte // the pool's handle on what the response has gathered
	answered uint64
	end      *frame // the one that is due first

	reading sync.WaitGroup
}

// stream runs a call as a session, until that ends or the client goes. Open starts what it is to do.
func (c *call) stream(ctx context.Context, codec *session.Codec, send func(frame) error, open func(*stream) error) error {
	s := &stream{call: c, send: send, woken: make(chan struct{}, 1)}
	s.timer = time.AfterFunc(time.Hour, func() { s.session.Tick(time.Now()) })
	s.session.Init(c.Host, codec, s, c.caller, c.from)
	defer s.close()
	if err := s.session.Start(); err != nil {
		return err
	}
	defer admit.Keep(c.request)()
	c.response.setWriteDeadline(time.Time{}, false)
	if err := open(s); err != nil {
		s.session.NoteEnd(nil)
		return err
	}
	c.streamed = true
	err := s.write(ctx)
	switch {
	case err == nil || ctx.Err() != nil: // the client has ended it
	case errors.Is(err, errCut):
		s.session.NoteEnd(session.ErrLost)
	default:
		s.session.NoteEnd(err)
	}
	return err
}

func (s *stream) close() {
	s.session.Close(nil)
	_ = s.body.Close() // which ends a read
	s.reading.Wait()
	s.timer.Stop()
	s.session.Finish()
	s.session.Release()
}

func (s *stream) Wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *stream) SetTimer(after time.Duration) {
	s.timer.Reset(after)
}

// Alive leaves it to the pings of HTTP/2.
func (*stream) Alive(time.Time) bool { return true }

func (s *stream) Cut() {
	s.cut.Store(true)
	s.response.setWriteDeadline(time.Now(), true)
	s.Wake()
}

var errCut = fault.Errorf(fault.Unavailable, "the server has closed the stream; retry shortly")

// write sends what the session gathers, and returns why the stream has ended.
func (s *stream) write(ctx context.Context) error {
	s.response.gathering = true
	defer func() { s.response.gathering = false }()
	var out push.Buffer
	for {
		if s.gather(&out) != nil || s.flush() != nil || s.cut.Load() {
			return errCut
		}
		if s.ended() {
			return s.end.err()
		}
		s.session.Flushed()
		select {
		case <-s.woken:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *stream) ended() bool {
	return s.end != nil && s.answered >= s.end.after
}

// gather passes what the session has through the library, into the response.
func (s *stream) gather(out *push.Buffer) error {
	buffer := getBuffer()
	out.Bytes = *buffer
	s.session.Gather(out, true)
	s.written = getBuffer()
	s.response.gathered = *s.written
	for r := (record.Reader{Rest: out.Bytes}); r.More() && !s.ended(); {
		switch f := readFrame(&r); {
		case f.kind != endFrame:
			if f.kind == answerFrame {
				s.answered++
			}
			if err := s.send(f); err != nil {
				return err
			}
		case s.end == nil || f.after < s.end.after:
			f.payload = bytes.Clone(f.payload)
			s.end = &f
		}
	}
	s.Gateway.Counters.Delivered.Add(out.Messages)
	putBuffer(buffer, out.Bytes)
	out.Bytes, out.Messages = nil, 0
	return nil
}

// flush sends what has been gathered, which is all that the stream holds while it waits.
func (s *stream) flush() error {
	if len(s.response.gathered) > 0 {
		defer s.Limits.Outbound.Hold(s, s.session.Payer(), cap(s.response.gathered))()
		if err := s.response.sendGathered(); err != nil {
			return err // HTTP/2 may still be reading the buffer
		}
	}
	putBuffer(s.written, s.response.gathered)
	s.written, s.response.gathered = nil, nil
	return nil
}

// Dismiss implements [admit.Dismisser]. What the stream holds is no longer counted, so it gets no time to take a farewell.
func (s *stream) Dismiss(status uint16, cause error) {
	s.session.Dismiss(status, cause)
	s.Cut()
}

// buffers are shared, so that a stream holds none between its writes.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func getBuffer() *[]byte {
	return buffers.Get().(*[]byte)
}

// putBuffer returns a buffer as it has grown, unless a large message has been in it.
func putBuffer(buffer *[]byte, grown []byte) {
	if cap(grown) <= 4*writeBytes {
		*buffer = grown[:0]
		buffers.Put(buffer)
	}
}

// passOn returns the send of a stream whose frames hold all of a response. The library writes unknown fields as they are.
func passOn[Response any, Pointer interface {
	*Response
	proto.Message
}](send func(Pointer) error) func(frame) error {
	response := Pointer(new(Response))
	return func(f frame) error {
		response.ProtoReflect().SetUnknown(f.payload)
		defer response.ProtoReflect().SetUnknown(nil) // or it keeps the whole buffer
		return send(response)
	}
}

// readAll handles the requests of a stream on a goroutine of its own. Handle gets how many answers were owed
// before each. It reports whether that request is owed one too, or returns the error with which the stream ends after those.
func readAll[Request any](ctx context.Context, s *stream, receive func() (*Request, error), handle func(ctx context.Context, r *Request, before uint64) (owed bool, _ error)) {
	s.reading.Go(func() {
		for owed, err := uint64(0), error(nil); ; {
			s.session.Requests.AwaitRoom()
			var r *Request
			if r, err = receive(); err == nil {
				s.session.Requests.Do(session.Request{Share: s.body.next(), Run: func(run context.Context) error {
					var answered bool
					if answered, err = handle(rights.YieldingAs(ctx, run), r, owed); answered {
						owed++
					}
					return nil
				}})
			}
			if closed, _ := s.session.Outbox.Closed(); closed || err != nil {
				s.session.Outbox.Reply(appendEnd(nil, owed, endOfRequests(err)))
				return
			}
		}
	})
}

// endOfRequests returns what a client is told when no more of its requests are read.
func endOfRequests(err error) error {
	status, fromLibrary := errors.AsType[*connect.Error](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case !fromLibrary:
		return err
	case status.Code() == connect.CodeResourceExhausted:
		return fault.Errorf(fault.TooLarge, "%s (limits.batch_bytes); split the request", status.Message())
	case status.Code() == connect.CodeUnavailable:
		return fault.Errorf(fault.Overloaded, "%s", status.Message())
	default:
		return fault.Errorf(fault.BadRequest, "a request could not be read: %s", status.Message())
	}
}
