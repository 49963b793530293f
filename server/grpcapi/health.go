package grpcapi

import (
	"context"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/server/session"
)

// health says what /readyz does.
type health struct {
	host func() (*session.Host, error)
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

// Watch has the library check four times a second. It sends only changes.
func (health) Watch(_ context.Context, _ *grpchealth.CheckRequest, onChange func()) (stop func(), _ error) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for wait.Sleep(ctx, 250*time.Millisecond) {
			onChange()
		}
	}()
	return stop, nil
}
