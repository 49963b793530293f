package httpapi

import (
	"errors"
	"net/http/pprof"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

func (a *api) routeAdmin(e *echo.Echo) {
	e.GET("/v1/admin/nodes", a.evenUnready(a.getNodes))
	e.DELETE("/v1/admin/nodes/:node", a.forAdmins(removeNode))
	e.POST("/v1/admin/reload", a.reload)
	e.POST("/v1/admin/retention/resume", a.forAdmins(resumeRetention))
	e.GET("/v1/admin/stats", a.evenUnready(a.getStats))
	e.GET("/v1/admin/health", a.evenUnready(a.getHealth))
	e.GET("/v1/admin/tenants", a.forAdmins(listTenants))
	e.GET("/v1/admin/callers", a.forAdmins(listCallers))
	e.GET("/v1/admin/connections", a.forAdmins(listConnections))
	e.DELETE("/v1/admin/connections", a.forAdmins(disconnectUser))
	e.DELETE("/v1/admin/connections/:connection", a.forAdmins(closeConnection))
	e.GET(usersRoute, a.forAdmins(findUser))
	e.GET(usersRoute+"/*", a.forAdmins(getUser))
	e.GET("/v1/admin/revocations", a.forAdmins(listRevocations))
	e.POST("/v1/admin/revocations", a.forAdmins(revoke))
	e.POST("/v1/admin/recheck", a.forAdmins(recheck))
	e.POST("/v1/admin/erase", a.forAdmins(erase))
	e.GET("/v1/admin/erase/:id", a.forAdmins(getErasure))
	e.GET("/v1/admin/backup", a.identified(backup))
	e.GET("/v1/admin/pprof/:profile", a.identified(profile))
}

// forAdmins serves a route that needs admin, and answers with what next returns.
func (a *api) forAdmins(next func(*call) (any, error)) echo.HandlerFunc {
	return a.identified(func(c *call) error {
		if err := c.caller.MayAdminister(); err != nil {
			return err
		}
		body, err := next(c)
		if err != nil {
			return err
		}
		return answerPage(c, body)
	})
}

// readObject returns the text of a body that is JSON. An empty one counts as {}.
func readObject(c *call) ([]byte, error) {
	const maxBytes = 1 << 20
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	var body body
	err := withBody(func(c *call) (err error) {
		body, err = readBody(c, maxBytes, "fixed for this route")
		return err
	})(c)
	if errors.Is(err, errEmptyBody) {
		return []byte("{}"), nil
	}
	if err != nil {
		return nil, err
	}
	return body.text("JSON in UTF-8")
}

func listCallers(c *call) (any, error) {
	limit, err := wire.ParseCallerQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return wire.Callers{Node: c.Node, Callers: c.Limits.Callers(limit, c.Gateway.Usage.Queued(), c.Gateway.Views.Held())}, nil
}

func listRevocations(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	all, err := c.Gateway.Revocations.List(c.Request().Context())
	return map[string]any{"revocations": all}, err
}

func revoke(c *call) (any, error) {
	text, err := readObject(c)
	if err != nil {
		return nil, err
	}
	r, err := wire.ParseRevocation(text, clock.Millis())
	if err != nil {
		return nil, err
	}
	c.Log.Info("revoking", "user", r.User, "token_id", r.TokenID)
	return c.Gateway.Revocations.Revoke(c.Request().Context(), r)
}

func recheck(c *call) (any, error) {
	text, err := readObject(c)
	if err != nil {
		return nil, err
	}
	r, err := wire.ParseRecheck(text)
	if err != nil {
		return nil, err
	}
	c.Log.Debug("rechecking", "user", r.User, "subjects", r.Patterns)
	return map[string]bool{"rechecking": true}, c.Gateway.Rights.Recheck(c.Request().Context(), r)
}

func resumeRetention(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"resumed": true}, c.Gateway.ResumeRetention(c.Request().Context())
}

func profile(c *call) error {
	if err := c.caller.MayAdminister(); err != nil {
		return err
	}
	if !c.Config.Load().Pprof {
		return fault.Errorf(fault.NotFound, "profiles are off; set pprof: true")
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
