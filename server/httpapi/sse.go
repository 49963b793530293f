package httpapi

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
)

// An eventStream is the [session.Transport] of one subscription, which the request's own goroutine sends as Server-Sent Events.
type eventStream struct {
	httpClient
	session session.Session
	out     push.Buffer
	woken   chan struct{}
	timer   atomic.Pointer[time.Timer] // nil until the stream begins
}

const (
	streamRoute      = "/v1/sse/*"
	streamID         = 1 // frames have an id, as on a WebSocket
	streamWriteBytes = 16 << 10
)

func stream(c *call) error {
	c.Limits.Pace(c.caller.Payer())
	if err := c.Limits.AllowRead(c.caller.Payer()); err != nil {
		return err
	}
	pattern, err := pathPattern(c)
	if err != nil {
		return err
	}
	want, err := wire.ParseStreamQuery(pattern, c.QueryString(), c.Request().Header.Get("Last-Event-ID"))
	if err != nil {
		return err
	}

	e := &eventStream{httpClient: httpClient{response: c.Response()}, woken: make(chan struct{}, 1)}
	defer e.finish()
	e.session.Init(c.Host, &eventCodec, e, c.caller, c.from())
	defer e.session.Release()
	if err := e.session.Start(); err != nil {
		return err
	}
	defer e.session.Finish()
	if err := e.session.Channels.Subscribe(c.Request().Context(), streamID, want); err != nil {
		c.subjects = recent.On(recent.Subscribe, want.Patterns).Subjects
		return err
	}
	setStreamHeaders(e.response.Header())
	e.run(c.Request().Context().Done())
	return nil
}

func setStreamHeaders(header http.Header) {
	header.Set(echo.HeaderContentType, "text/event-stream")
	header.Set(echo.HeaderCacheControl, "no-store, no-transform")
	header.Set("X-Accel-Buffering", "no") // or nginx holds the events back
}

// fromEventSource reports whether a request for a stream has the header that EventSource and its polyfills send.
func fromEventSource(c echo.Context) bool {
	accept := strings.Join(c.Request().Header.Values(echo.HeaderAccept), ",")
	return c.Path() == streamRoute && strings.Contains(strings.ToLower(accept), "text/event-stream")
}

// postponeStream answers a passing refusal with a stream that ends at once. EventSource tries again
// after that, but gives up for good on any status but 200. Each waits up to twice as long, so that they return apart.
func postponeStream(c echo.Context, refusal error, wait time.Duration) {
	wait += rand.N(wait)
	setStreamHeaders(c.Response().Header())
	_, _ = fmt.Fprintf(c.Response(), "retry: %d\n\n%s", wait.Milliseconds(), event(wire.Fail(refusal, nil, nil))) // fails only if the client has gone
}

// events is the [wire.Framing] of an event stream. Compact JSON has no line break.
type events struct{}

func (events) AppendFrame(dst, head, body, cursor []byte) []byte {
	if cursor != nil {
		dst = append(append(append(dst, "id: "...), cursor...), '\n')
	}
	dst = append(append(append(dst, "data: "...), head...), body...)
	return append(dst, "\n\n"...)
}

func event(frame any) []byte {
	return events{}.AppendFrame(nil, wire.Marshal(frame), nil, nil)
}

var eventCodec = session.Codec{
	Name: "sse", Encoder: wire.JSON(events{}), WriteBytes: streamWriteBytes,
	Heartbeat: event(wire.Signal{Op: "ping"}),
	Farewell:  func(_ session.Transport, e session.Ending) []byte { return event(wire.Fail(e.Cause, nil, nil)) },
}

func (e *eventStream) Wake() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

func (e *eventStream) SetTimer(after time.Duration) {
	timer := e.timer.Load()
	if timer != nil {
		timer.Reset(after)
	}
}

// Alive leaves it to the deadlines of the writes, since an event stream has no pongs.
func (*eventStream) Alive(time.Time) bool { return true }

func (e *eventStream) Cut() {
	e.setDeadline(0, true)
	e.Wake()
}

var errUnread = fault.Errorf(recent.Lost, "the stream could not be written to; the client has gone, or has stopped reading")

// run sends until the client goes or the session has ended.
func (e *eventStream) run(gone <-chan struct{}) {
	timer := time.AfterFunc(time.Hour, func() { e.session.Tick(time.Now()) })
	e.timer.Store(timer)
	defer timer.Stop()
	defer e.session.Close(nil) // so that a tick under way starts no other heartbeat
	e.session.Tick(time.Now())

	e.out.Bytes = []byte("retry: 1000\n\n")
	for {
		e.session.Gather(&e.out, true)
		_, ended := e.session.Outbox.Closed()
		switch {
		case !e.flush():
			e.session.NoteEnd(errUnread)
			return
		case ended || e.session.Channels.Dismissed(streamID):
			e.session.NoteEnd(nil) // the session has noted either
			return
		}
		e.session.Flushed()
		select {
		case <-gone:
			return
		case <-e.woken:
		}
	}
}

// flush writes the buffer and reports whether the client took it. A client is given up when it takes nothing for two heartbeats.
func (e *eventStream) flush() bool {
	host := e.session.Host()
	host.Gateway.Counters.Delivered.Add(e.out.Messages)
	e.out.Messages = 0
	defer host.Limits.Outbound.Hold(&e.session, e.session.Payer(), cap(e.out.Bytes))()
	control := http.NewResponseController(e.response.Writer)
	for part := range slices.Chunk(e.out.Bytes, streamWriteBytes) {
		e.allow(2 * host.Config.Load().Heartbeat)
		if _, err := e.response.Write(part); err != nil || control.Flush() != nil {
			return false
		}
	}
	e.out.Bytes = e.out.Bytes[:0]
	if cap(e.out.Bytes) > 2*streamWriteBytes {
		e.out.Bytes = nil
	}
	return true
}
