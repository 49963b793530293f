package grpcapi

import (
	"net/http"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/server/admit"
)

// routeStandard adds reflection and the health service. They need no token, so their calls count for their address.
func (s *service) routeStandard(mux *http.ServeMux) {
	const smallRequest = 4 << 10
	small := connect.WithReadMaxBytes(smallRequest)

	reflector := grpcreflect.NewStaticReflector(pb.TidegateName, grpchealth.HealthV1ServiceName)
	reflections := admit.NewQuota("reflection streams", 64, 256) // few, since each may leave a whole window of requests unread
	path, next := endAtShutdown(grpcreflect.NewHandlerV1(reflector, small))
	mux.Handle(path, s.within(reflections, next))
	path, next = endAtShutdown(grpcreflect.NewHandlerV1Alpha(reflector, small))
	mux.Handle(path, s.within(reflections, next))

	// Checks count apart, so that no crowd of watches fails a probe.
	path, next = endAtShutdown(newHealth(s.Host).handler(small))
	mux.Handle(path+"Check", s.within(admit.NewQuota("health checks", 250, 1000), next))
	mux.Handle(path+"Watch", s.within(admit.NewQuota("health watches", 1000, 10_000), next))
}

// within serves the calls for which a quota has room. One that loses its place is reset.
func (s *service) within(quota *admit.Quota, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, from, _ := s.Identify(r) // a bad token is as good as none
		payer := fair.At(from)
		if host, err := s.Host(); err == nil {
			host.Limits.Pace(payer)
		}
		call := &response{ResponseWriter: w}
		defer call.finish()
		release, err := quota.Take(call, payer)
		if err != nil {
			s.refuse(w, r, s.status(r.Context(), err))
			return
		}
		defer release()
		next.ServeHTTP(w, r)
	})
}
