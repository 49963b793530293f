package grpcapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/session"
)

// health says what /readyz does.
type health struct {
	host func() (*session.Host, error)
}

// handler lets a watch outlast the time for an answer.
func (h health) handler(options ...connect.HandlerOption) (string, http.Handler) {
	path, next := grpchealth.NewHandler(h, options...)
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path+"Watch" {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // fails only if the client has gone
		}
		next.ServeHTTP(w, r)
	})
}

func (h health) Check(_ context.Context, r *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if r.Service != "" && r.Service != pb.TidegateName {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("no service is named %.80q; ask for %q, or for none", r.Service, pb.TidegateName))
	}
	status := grpchealth.StatusNotServing
	if _, unready := h.host(); unready == nil {
		status = grpchealth.StatusServing
	}
	return &grpchealth.CheckResponse{Status: status}, nil
}

const healthInterval = 250 * time.Millisecond

// Watch has the library check at each interval. It sends only changes. It needs no token, so it keeps no socket from others.
func (health) Watch(ctx context.Context, _ *grpchealth.CheckRequest, onChange func()) (stop func(), _ error) {
	reclaim := admit.Spare(ctx)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for wait.Sleep(ctx, healthInterval) {
			onChange()
		}
	}()
	return func() {
		cancel()
		reclaim()
	}, nil
}
