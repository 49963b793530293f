package testkit

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
)

// An H2C is a client of HTTP/2 in clear text that sends a token. Like a [Socket], it holds little for a reader that has stalled.
type H2C struct {
	http.Transport
	token string
}

// H2C returns one for the API's token. The caller closes its connections.
func (a API) H2C() *H2C {
	c := &H2C{token: a.Token}
	c.DialContext, c.Protocols = dialer.Transport.(*http.Transport).DialContext, new(http.Protocols)
	c.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	c.Protocols.SetUnencryptedHTTP2(true)
	return c
}

// Do implements [connect.HTTPClient].
func (c *H2C) Do(r *http.Request) (*http.Response, error) {
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.RoundTrip(r)
}

// GRPC returns a client whose connection is closed with the test.
func (a API) GRPC(options ...connect.ClientOption) pb.TidegateClient {
	c := a.H2C()
	a.T.Cleanup(c.CloseIdleConnections)
	return pb.NewTidegateClient(c, a.URL, append(options, connect.WithGRPC())...)
}

// A Status is how a gRPC call has failed.
type Status struct {
	Code  connect.Code
	Info  *errdetails.ErrorInfo // nil unless the server has given one
	Retry bool
}

// StatusOf returns that of an error.
func StatusOf(err error) Status {
	s := Status{Code: connect.CodeOf(err)}
	if e, ok := errors.AsType[*connect.Error](err); ok {
		for _, d := range e.Details() {
			switch detail, _ := d.Value(); detail := detail.(type) {
			case *errdetails.ErrorInfo:
				s.Info = detail
			case *errdetails.RetryInfo:
				s.Retry = detail.GetRetryDelay().AsDuration() > 0
			}
		}
	}
	return s
}

// A Link carries frames, as a [Socket] does.
type Link interface {
	TrySend(frame any) error
	TryNext(context.Context) (Frame, error)
	Cut()
}

// TryLink opens a WebSocket or, if grpc, a [GRPCLink]. The caller cuts it.
func (a API) TryLink(ctx context.Context, grpc bool) (Link, error) {
	if !grpc {
		return a.TryDial(ctx)
	}
	c := a.H2C()
	l := &GRPCLink{transport: c, client: pb.NewTidegateClient(c, a.URL, connect.WithGRPC())}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l, nil
}
