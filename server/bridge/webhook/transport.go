package webhook

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/tidegate/tidegate/server/admit"
)

func newTransport(idle int) *http.Transport {
	return &http.Transport{
		Proxy:                  nil, // only the allowed host is contacted, whatever the environment says
		DialContext:            dial,
		ForceAttemptHTTP2:      true, // as without a dialer of its own
		DisableCompression:     true,
		MaxIdleConnsPerHost:    idle,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: maxAnswerBytes,

		// All requests share one HTTP/2 connection, and nothing else shows in time that it is dead.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second},
	}
}

// requestKey leads from a dial's context to its request's, whose end net/http hides from it.
type requestKey struct{}

// dial ends with its request, so that one which is no longer wanted does not wait for room that others need.
func dial(ctx context.Context, _, address string) (net.Conn, error) {
	socket, err := admit.Dialled.Dial(ctx.Value(requestKey{}).(context.Context), address)
	if err != nil {
		return nil, err
	}
	socket.Await()
	return socket, nil
}

// A lease keeps the socket of a request in use. Between requests, the node may close it to make room.
type lease struct {
	socket *admit.Socket // nil while the request has none
}

// attach returns the context for the request.
func (l *lease) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(context.WithValue(ctx, requestKey{}, ctx), &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			l.end() // net/http may try several
			l.socket = admit.SocketOf(got.Conn)
			l.socket.Use()
		},
	})
}

func (l *lease) end() {
	if l.socket != nil {
		l.socket.Done()
		l.socket = nil
	}
}
