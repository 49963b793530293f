package grpcapi

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

// health says what /readyz does.
type health struct {
	host func() (*session.Host, error)

	mu       sync.Mutex
	status   grpchealth.Status // as last seen
	watchers map[*func()]struct{}
	poll     *time.Timer // runs while there are watchers
}

func newHealth(host func() (*session.Host, error)) *health {
	h := &health{host: host, watchers: make(map[*func()]struct{})}
	h.poll = time.AfterFunc(time.Hour, h.tick)
	h.poll.Stop()
	return h
}

// handler lets a watch outlast the time for an answer.
func (h *health) handler(options ...connect.HandlerOption) (string, http.Handler) {
	path, next := grpchealth.NewHandler(h, options...)
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path+"Watch" {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // fails only if the client has gone
		}
		next.ServeHTTP(w, r)
	})
}

func (h *health) Check(_ context.Context, r *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if r.Service != "" && r.Service != pb.TidegateName {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("no service is named %.80q; ask for %q, or for none", r.Service, pb.TidegateName))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refresh()
	return &grpchealth.CheckResponse{Status: h.status}, nil
}

// refresh tells the watchers if the status has changed. The caller holds the lock.
func (h *health) refresh() {
	status := grpchealth.StatusNotServing
	if _, unready := h.host(); unready == nil {
		status = grpchealth.StatusServing
	}
	if status == h.status {
		return
	}
	h.status = status
	for onChange := range h.watchers {
		(*onChange)()
	}
}

const healthInterval = 250 * time.Millisecond

func (h *health) tick() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.watchers) > 0 {
		h.refresh()
		h.poll.Reset(healthInterval)
	}
}

// Watch has the library check again after each change. It needs no token, so it keeps no socket from others.
func (h *health) Watch(ctx context.Context, _ *grpchealth.CheckRequest, onChange func()) (stop func(), _ error) {
	reclaim := admit.Spare(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.watchers) == 0 {
		h.poll.Reset(healthInterval)
	}
	h.watchers[&onChange] = struct{}{}
	return func() {
		reclaim()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers, &onChange)
	}, nil
}
