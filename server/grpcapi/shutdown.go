package grpcapi

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
)

// A server that stops closes its sessions, and then waits for all other requests. This ends the streams among those.

var errStopping = fault.Errorf(fault.Unavailable, "the server is stopping; retry shortly")

type shutdownKey struct{}

func announceShutdown(web *http.Server) {
	shutdown, begin := context.WithCancel(context.Background())
	web.RegisterOnShutdown(begin)
	web.BaseContext = func(net.Listener) context.Context {
		return context.WithValue(context.Background(), shutdownKey{}, shutdown)
	}
}

// shutdownOf returns a context that ends when the request's server begins to wait for it.
func shutdownOf(r *http.Request) context.Context {
	return r.Context().Value(shutdownKey{}).(context.Context)
}

// interruptReads has a shutdown end the reading of a request, until stop is called. That reports whether it came first.
func interruptReads(r *http.Request) (stop func() bool) {
	return context.AfterFunc(shutdownOf(r), func() { _ = r.Body.Close() })
}

// endAtShutdown is for the libraries' handlers. It leaves a watcher of health the time to hear of the change.
func endAtShutdown(path string, next http.Handler) (string, http.Handler) {
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(shutdownOf(r), func() { time.AfterFunc(2*healthInterval, cancel) })()
		defer interruptReads(r)()
		inner := r.WithContext(ctx)
		inner.Body = interruptedBody{r.Body, shutdownOf(r)}
		next.ServeHTTP(w, inner)
	})
}

// An interruptedBody says why [interruptReads] has closed it.
type interruptedBody struct {
	io.ReadCloser
	shutdown context.Context
}

func (b interruptedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && b.shutdown.Err() != nil {
		err = statusOf(fault.Public(errStopping), "")
	}
	return n, err
}
