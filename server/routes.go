package server

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

func (s *Server) routes() *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = s.answerError
	e.Pre(s.checkOrigin)

	e.POST("/v1/publish", s.guarded((*core).publishBatch))
	e.POST("/v1/publish/*", s.guarded((*core).publishOne))
	e.DELETE("/v1/snapshot/*", s.guarded((*core).deleteSnapshot))
	e.GET("/v1/snapshot/*", s.guarded((*core).getSnapshots))
	e.GET("/v1/history/*", s.guarded((*core).getHistory))
	e.GET("/v1/sse/*", tokenFromQuery(s.guarded((*core).stream)))
	e.GET("/v1/ws", s.identified((*core).upgrade))
	e.GET("/v1/admin/nodes", s.getNodes)
	s.routeConsumers(e)
	e.GET("/metrics", echo.WrapHandler(s.metrics()))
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

// identify returns the caller that the Authorization header names, or the anonymous one.
func (s *Server) identify(r *http.Request) (*grant.Caller, error) {
	header := r.Header.Get(echo.HeaderAuthorization)
	scheme, token, _ := strings.Cut(header, " ")
	if token = strings.TrimSpace(token); header != "" && (token == "" || !strings.EqualFold(scheme, "Bearer")) {
		return nil, protocol.Errorf(protocol.Unauthorized, "the Authorization header is not understood; send Authorization: Bearer TOKEN")
	}
	return s.verifier.Verify(token)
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

// tokenFromQuery serves EventSource, which cannot set a header.
func tokenFromQuery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if token := c.QueryParam("token"); token != "" {
			c.Request().Header.Set(echo.HeaderAuthorization, "Bearer "+token)
		}
		return next(c)
	}
}

func (s *core) upgrade(c echo.Context, caller *grant.Caller) error {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return err
	}
	return s.hub.Accept(c.Response(), c.Request(), caller)
}

// pathName returns what stands for the * of the route, percent-decoded exactly once.
// Echo's own parameter is decoded only sometimes.
func pathName(c echo.Context) string {
	return c.Request().URL.Path[len(c.Path())-len("*"):]
}

func pathPattern(c echo.Context) (subject.Pattern, error) {
	return protocol.ParsePattern(pathName(c))
}
