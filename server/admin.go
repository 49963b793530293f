package server

import (
	"errors"
	"net/http/pprof"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
)

func (s *Server) routeAdmin(e *echo.Echo) {
	e.GET("/v1/admin/nodes", s.getNodes)
	e.DELETE("/v1/admin/nodes/:node", s.forAdmins((*core).removeNode))
	e.POST("/v1/admin/retention/resume", s.forAdmins((*core).resumeRetention))
	e.GET("/v1/admin/stats", s.forAdmins((*core).getStats))
	e.GET("/v1/admin/connections", s.forAdmins((*core).listConnections))
	e.DELETE("/v1/admin/connections/:connection", s.forAdmins((*core).closeConnection))
	e.GET("/v1/admin/revocations", s.forAdmins((*core).listRevocations))
	e.POST("/v1/admin/revocations", s.forAdmins((*core).revoke))
	e.GET("/v1/admin/backup", s.identified((*core).backup))
	e.GET("/v1/admin/pprof/:profile", s.identified((*core).profile))
}

// forAdmins serves a route that needs admin, and answers with what next returns.
func (s *Server) forAdmins(next func(*core, echo.Context) (any, error)) echo.HandlerFunc {
	return s.identified(func(core *core, c echo.Context, caller *grant.Caller) error {
		if err := caller.MayAdminister(); err != nil {
			return err
		}
		body, err := next(core, c)
		if err != nil {
			return err
		}
		return core.answerPage(c, body)
	})
}

// readObject returns the text of a body that is JSON. An empty one counts as {}.
func (s *core) readObject(c echo.Context) ([]byte, error) {
	const mostBytes = 1 << 20
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	share := s.host.Limits.Share(self)
	defer share.Release()
	body, err := readBody(c.Request(), &share, mostBytes, "fixed for this route")
	if errors.Is(err, errEmptyBody) {
		return []byte("{}"), nil
	}
	if err != nil {
		return nil, err
	}
	return body.text("JSON in UTF-8")
}

func (s *core) listConnections(c echo.Context) (any, error) {
	q, err := protocol.ParseConnectionQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return s.host.Limits.Registry.List(q), nil
}

func (s *core) closeConnection(c echo.Context) (any, error) {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"closed": true}, s.host.Limits.Registry.Dismiss(c.Param("connection"))
}

func (s *core) listRevocations(c echo.Context) (any, error) {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	all, err := s.gateway.Revocations.List(c.Request().Context())
	return map[string]any{"revocations": all}, err
}

func (s *core) revoke(c echo.Context) (any, error) {
	text, err := s.readObject(c)
	if err != nil {
		return nil, err
	}
	r, err := protocol.ParseRevocation(text, clock.Millis())
	if err != nil {
		return nil, err
	}
	s.log.Info("revoking", "user", r.User, "token_id", r.TokenID)
	return s.gateway.Revocations.Revoke(c.Request().Context(), r)
}

func (s *core) resumeRetention(c echo.Context) (any, error) {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"resumed": true}, s.gateway.ResumeRetention(c.Request().Context())
}

func (s *core) profile(c echo.Context, caller *grant.Caller) error {
	if err := caller.MayAdminister(); err != nil {
		return err
	}
	if !s.config.Pprof {
		return protocol.Errorf(protocol.NotFound, "profiles are off; set pprof: true")
	}
	serve := pprof.Handler(c.Param("profile")).ServeHTTP
	switch c.Param("profile") {
	case "profile":
		serve = pprof.Profile
	case "trace":
		serve = pprof.Trace
	}
	serve(c.Response(), c.Request())
	return nil
}
