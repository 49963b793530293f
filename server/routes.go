package server

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/server/admit"
)

func (s *Server) routes() *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = s.answerError
	e.Pre(s.checkOrigin)

	e.POST("/v1/publish", s.guarded(withShare((*core).publishBatch)))
	e.POST("/v1/publish/*", s.guarded(withShare((*core).publishOne)))
	e.DELETE("/v1/snapshot/*", s.guarded((*core).deleteSnapshot))
	e.GET("/v1/snapshot/*", s.guarded(paced((*core).getSnapshots)))
	e.GET("/v1/history/*", s.guarded(paced((*core).getHistory)))
	e.GET("/v1/sse/*", tokenFromQuery(s.guarded(paced((*core).stream))))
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

// bearerToken returns the token in the Authorization header, or none if there is no header.
func bearerToken(r *http.Request) (string, error) {
	header := r.Header.Get(echo.HeaderAuthorization)
	scheme, token, _ := strings.Cut(header, " ")
	token = strings.TrimSpace(token)
	if header != "" && (token == "" || !strings.EqualFold(scheme, "Bearer")) {
		return "", protocol.Errorf(protocol.Unauthorized, "the Authorization header is not understood; send Authorization: Bearer TOKEN")
	}
	return token, nil
}

// identify returns the caller that the Authorization header names, or the anonymous one.
func (s *Server) identify(r *http.Request) (*grant.Caller, error) {
	token, err := bearerToken(r)
	if err != nil {
		return nil, err
	}
	caller, err := s.verifier.Verify(token)
	if c := s.core.Load(); c != nil && err == nil {
		err = c.gateway.Revoked(caller)
	}
	return caller, err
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
				"this server allows nothing without a token; send Authorization: Bearer TOKEN, with one from `tidegate token`")
		}
		return next(core, c, caller)
	})
}

// paced counts a read against the caller's rate.
func paced(next handler) handler {
	return func(s *core, c echo.Context, caller *grant.Caller) error {
		if err := s.door.Subscribes.Allow(caller, s.server.clientAddress(c.Request()), 1); err != nil {
			return err
		}
		return next(s, c, caller)
	}
}

// withShare serves a request whose body counts against the node's budget until it is answered.
func withShare(next func(*core, echo.Context, *grant.Caller, *admit.Share) error) handler {
	const requestBytes = 16 << 10 // its goroutine and buffers
	return func(s *core, c echo.Context, caller *grant.Caller) error {
		share := s.door.Share(caller)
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
	return s.hub.Accept(c.Response(), c.Request(), caller, s.server.clientAddress(c.Request()))
}

// pathName returns what stands for the * of the route, percent-decoded exactly once.
// Echo's own parameter is decoded only sometimes.
func pathName(c echo.Context) string {
	return c.Request().URL.Path[len(c.Path())-len("*"):]
}

func pathPattern(c echo.Context) (subject.Pattern, error) {
	return protocol.ParsePattern(pathName(c))
}
