// Package grpcapi serves the gRPC service tidegate.v1.Tidegate, with reflection and the health service, beside
// the HTTP routes. Each stream is a [session.Session] of its own.
package grpcapi

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/netip"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/server/session"
)

// Options are what the service needs for as long as the server runs.
type Options struct {
	// Host returns the one that serves, or why there is none.
	Host     func() (*session.Host, error)
	Identify func(*http.Request) (*grant.Caller, netip.Addr, error)
	Config   *config.Live
	Metrics  *prometheus.Registry
	Log      *slog.Logger
}

// maxStreams bounds the calls and other requests that one HTTP/2 connection has open. A client queues any more.
const maxStreams = 1000

// Configure has a server speak HTTP/2 in clear text too, and close such a connection when its peer has vanished.
// The handler of [New] needs it.
func Configure(web *http.Server, heartbeat time.Duration) {
	announceShutdown(web)
	web.Protocols = new(http.Protocols)
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetHTTP2(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	web.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: maxStreams, SendPingTimeout: heartbeat, PingTimeout: heartbeat,
		// A stream that is held back must leave the others of its connection some room.
		MaxReceiveBufferPerStream: 512 << 10, MaxReceiveBufferPerConnection: 4<<20 - 1,
	}
}

// A service implements [pb.TidegateHandler]. Each method finds its [call] in the context.
type service struct {
	Options
	calls    http.Handler
	errors   *connect.ErrorWriter
	refusals *prometheus.CounterVec
}

// New returns a handler that serves gRPC, and passes all other requests on.
func New(options Options, others http.Handler) http.Handler {
	s := &service{Options: options, errors: connect.NewErrorWriter()}
	s.refusals = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tidegate_grpc_errors_total", Help: "gRPC calls that failed, by the code of their error.",
	}, []string{"code"})
	for code := range codes {
		s.refusals.WithLabelValues(string(code))
	}
	s.Metrics.MustRegister(s.refusals)

	mux := http.NewServeMux()
	s.routeStandard(mux)
	var path string
	path, s.calls = pb.NewTidegateHandler(s,
		connect.WithCodec(boundedCodec{}), connect.WithReadMaxBytes(int(s.Config.Load().Limits.BatchBytes)),
		connect.WithCompressMinBytes(math.MaxInt), // it takes gzip, and never spends the time to send it
	)
	mux.HandleFunc(path, s.serve)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isGRPC(r) {
			others.ServeHTTP(w, r)
			return
		}
		switch encoding := r.Header.Get("Grpc-Encoding"); encoding {
		case "", "identity", "gzip":
			mux.ServeHTTP(w, r)
		default: // the library's own refusal has an empty grpc-encoding, which gRPC's C core cannot parse
			w.Header().Set("Grpc-Accept-Encoding", "gzip")
			s.refuse(w, r, connect.NewError(connect.CodeUnimplemented, fmt.Errorf("the compression %.20q is not known; use gzip, or none", encoding)))
		}
	})
}

func isGRPC(r *http.Request) bool {
	if r.ProtoMajor != 2 {
		return false
	}
	kind := r.Header.Get("Content-Type")
	return kind == "application/grpc" || kind == "application/grpc+proto"
}

// serve turns away a caller who could do nothing, before any of its request is read.
func (s *service) serve(w http.ResponseWriter, r *http.Request) {
	c := &call{request: r, response: response{ResponseWriter: w}}
	ctx := context.WithValue(r.Context(), callKey{}, c)
	if err := s.begin(c); err != nil {
		s.refuse(w, r, s.status(ctx, err))
		return
	}
	defer c.finish()
	inner := r.WithContext(ctx)
	inner.Body = &c.body
	s.calls.ServeHTTP(&c.response, inner)
}

// refuse answers with only a status, in a way that nginx passes on. Its steps fail only if the client has gone, or has more to send.
func (s *service) refuse(w http.ResponseWriter, r *http.Request, status error) {
	control := http.NewResponseController(w)
	_ = s.errors.Write(w, r, status)
	_ = control.Flush() // or net/http adds "Content-Length: 0", and nginx drops the trailers

	// Data that comes after the end gets a reset, which nginx reports in place of the status.
	_ = control.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = io.CopyN(io.Discard, r.Body, 64<<10)
}

func (s *service) begin(c *call) (err error) {
	r := c.request
	if c.Host, err = s.Host(); err != nil {
		return err
	}
	if c.caller, c.from, err = s.Identify(r); err != nil {
		return err
	}
	if c.caller.Locked() {
		return fault.Errorf(fault.Unauthorized,
			`this server allows nothing without a token; send the metadata "authorization: Bearer TOKEN", with one from `+"`tidegate token`")
	}
	c.body = body{call: c, source: r.Body, share: c.Limits.Share(c.caller.Payer(), &c.body)}
	c.body.single = r.URL.Path != pb.TidegatePublishStreamProcedure && r.URL.Path != pb.TidegateConsumeProcedure
	return c.body.share.Begin() // until the call ends, or counts as a connection
}
