package server

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/socket"
)

func (s *Server) routes() *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = s.answerError
	e.Pre(tidyPath, s.checkOrigin)

	e.POST("/v1/publish", s.guarded(withShare((*core).publishBatch)))
	e.POST("/v1/publish/*", s.guarded(withShare((*core).publishOne)))
	e.DELETE("/v1/snapshot/*", s.guarded((*core).deleteSnapshot))
	e.GET("/v1/snapshot/*", s.guarded(paced((*core).getSnapshots)))
	e.GET("/v1/history/*", s.guarded(paced((*core).getHistory)))
	e.GET(streamRoute, tokenFromQuery(s.guarded(paced((*core).stream))))
	e.POST(ticketPath, s.identified((*core).issueTicket))
	e.GET("/v1/ws", s.identified((*core).upgrade))
	s.routeAdmin(e)
	s.routeConsumers(e)
	e.GET("/metrics", s.getMetrics)
	e.GET("/v1/openapi.json", serveFile(echo.MIMEApplicationJSON, openAPI()))
	routeConsole(e)

	probe := []string{http.MethodGet, http.MethodHead}
	e.Match(probe, "/healthz", func(c echo.Context) error { return answer(c, status{"alive"}) })
	e.Match(probe, "/readyz", func(c echo.Context) error {
		if _, err := s.readyCore(); err != nil {
			return err
		}
		return answer(c, status{"ready"})
	})
	return e
}

type status struct {
	Status string `json:"status"`
}

// A handler serves a known caller from a ready core. The gateway checks the caller's grant.
type handler func(*core, echo.Context, *grant.Caller) error

func (s *Server) identified(next handler) echo.HandlerFunc {
	return func(c echo.Context) error {
		core, err := s.readyCore()
		if err != nil {
			return err
		}
		caller, err := s.identify(c.Request())
		if err != nil {
			return err
		}
		return next(core, c, caller)
	}
}

// guarded is identified, and turns away a caller who could do nothing before reading its request.
func (s *Server) guarded(next handler) echo.HandlerFunc {
	return s.identified(func(core *core, c echo.Context, caller *grant.Caller) error {
		if caller.Locked() {
			return protocol.Errorf(protocol.Unauthorized,
				"this server allows nothing from this client without a token; send Authorization: Bearer TOKEN, with one from `tidegate token`")
		}
		return next(core, c, caller)
	})
}

// paced counts a read against the caller's rate.
func paced(next handler) handler {
	return func(s *core, c echo.Context, caller *grant.Caller) error {
		if err := s.host.Limits.Subscribes.Allow(caller, s.server.clientAddress(c.Request()), 1); err != nil {
			return err
		}
		return next(s, c, caller)
	}
}

// withShare serves a request whose body counts against the node's budget until it is answered.
func withShare(next func(*core, echo.Context, *grant.Caller, *admit.Share) error) handler {
	const requestBytes = 16 << 10 // its goroutine and buffers
	return func(s *core, c echo.Context, caller *grant.Caller) error {
		share := s.host.Limits.Share(caller)
		defer share.Release()
		if err := share.Take(min(requestBytes, int(s.config.Limits.BatchBytes))); err != nil {
			return err
		}
		return next(s, c, caller, &share)
	}
}

func (s *core) upgrade(c echo.Context, caller *grant.Caller) error {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return err
	}
	return socket.Accept(s.host, s.conns, c.Response(), c.Request(), caller, s.server.clientAddress(c.Request()))
}
