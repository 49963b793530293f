package server

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
)

// An eventStream is one subscription, sent as Server-Sent Events by the request's own goroutine.
type eventStream struct {
	httpClient
	core         *core
	caller       *grant.Caller
	subscription *fanout.Subscription
	out          protocol.Buffer
	woken        chan struct{}
}

const (
	streamRoute      = "/v1/sse/*"
	streamID         = 1 // frames have an id, as on a WebSocket
	streamWriteBytes = 16 << 10
)

func (s *core) stream(c echo.Context, caller *grant.Caller) error {
	pattern, err := pathPattern(c)
	if err != nil {
		return err
	}
	want, err := protocol.ParseStreamQuery(pattern, c.QueryString(), c.Request().Header.Get("Last-Event-ID"))
	if err != nil {
		return err
	}

	e := &eventStream{
		core: s, caller: caller, httpClient: httpClient{response: c.Response()}, woken: make(chan struct{}, 1),
		out: protocol.Buffer{Bytes: []byte("retry: 1000\n\n"), Limit: streamWriteBytes, Framing: events{}},
	}
	defer e.finish()
	seat := admit.Seat{Address: s.server.clientAddress(c.Request())}
	if err := s.door.Census.Enter(&seat, e, caller); err != nil {
		return err
	}
	defer s.door.Census.Leave(&seat)
	if e.subscription, err = s.gateway.Reader.Subscribe(c.Request().Context(), caller, streamID, want, e, &e.out); err != nil {
		return err
	}
	defer e.subscription.Close()

	setStreamHeaders(e.response.Header())
	if err = e.run(c.Request().Context().Done()); err != nil {
		e.out.Frame(protocol.Fail(err, nil, nil))
		e.flush()
	}
	return err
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
	out := protocol.Buffer{Bytes: fmt.Appendf(nil, "retry: %d\n\n", wait.Milliseconds()), Framing: events{}}
	out.Frame(protocol.Fail(refusal, nil, nil))
	setStreamHeaders(c.Response().Header())
	_, _ = c.Response().Write(out.Bytes) // fails only if the client has gone
}

// events is the [protocol.Framing] of an event stream. Compact JSON has no line break.
type events struct{}

func (events) AppendFrame(dst, head, body, cursor []byte) []byte {
	if cursor != nil {
		dst = append(append(append(dst, "id: "...), cursor...), '\n')
	}
	dst = append(append(append(dst, "data: "...), head...), body...)
	return append(dst, "\n\n"...)
}

// Wake implements [fanout.Waker].
func (e *eventStream) Wake() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

// Dismiss implements [admit.Client].
func (e *eventStream) Dismiss(status uint16, cause error) {
	e.httpClient.Dismiss(status, cause)
	e.Wake()
}

// Describe implements [admit.Client].
func (e *eventStream) Describe(into *protocol.Connection) {
	into.Transport, into.Subscriptions = "sse", 1
}

// run sends until the client goes, or returns why the server ends the stream.
func (e *eventStream) run(gone <-chan struct{}) error {
	heartbeat := time.NewTicker(e.core.config.Heartbeat)
	defer heartbeat.Stop()
	if !e.caller.Anonymous() {
		defer time.AfterFunc(clock.Until(e.caller.Expires), e.Wake).Stop()
	}

	for {
		if err := e.caller.Expired(clock.Now()); err != nil {
			return err
		}
		if cause := e.dismissal(); cause != nil {
			return cause
		}
		status := e.subscription.Drain(&e.out)
		if status == fanout.NeedsDisk {
			if err := e.subscription.Fetch(&e.out); err != nil {
				return err
			}
		}
		if !e.flush() {
			return nil
		}
		if status != fanout.Idle {
			e.Wake()
		}

		select {
		case <-gone:
			return nil
		case <-e.core.ended:
			return e.core.ending.Cause
		case <-heartbeat.C:
			e.out.Frame(protocol.Signal{Op: "ping"})
			e.subscription.Heartbeat()
		case <-e.woken:
		}
	}
}

// flush writes the buffer and reports whether the client took it. An event stream has
// no pongs, so a client is given up when it takes nothing for two heartbeats.
func (e *eventStream) flush() bool {
	e.core.gateway.Counters.Delivered.Add(e.out.Messages)
	e.out.Messages = 0
	defer e.core.door.Outbound.Hold(e, cap(e.out.Bytes))()
	control := http.NewResponseController(e.response.Writer)
	for part := range slices.Chunk(e.out.Bytes, streamWriteBytes) {
		e.allow(2 * e.core.config.Heartbeat)
		if _, err := e.response.Write(part); err != nil || control.Flush() != nil {
			return false
		}
	}
	if e.out.Bytes = e.out.Bytes[:0]; cap(e.out.Bytes) > 2*streamWriteBytes {
		e.out.Bytes = nil
	}
	return true
}
