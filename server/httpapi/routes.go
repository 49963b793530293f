package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/socket"
)

func (a *api) routes() *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = a.answerError
	e.Pre(tidyPath, a.checkOrigin)

	e.POST("/v1/publish", a.guarded(withShare(publishBatch)))
	e.POST("/v1/publish/*", a.guarded(withShare(publishOne)))
	e.DELETE("/v1/snapshot/*", a.guarded(deleteSnapshot))
	e.GET("/v1/snapshot/*", a.guarded(paced(getSnapshots)))
	e.GET("/v1/history/*", a.guarded(paced(getHistory)))
	e.GET("/v1/deliveries/:seq", a.guarded(paced(getReport)))
	e.GET(streamRoute, tokenFromQuery(a.guarded(paced(stream))))
	e.POST(ticketPath, a.identified(issueTicket))
	e.GET("/v1/ws", a.identified(upgrade))
	a.routeAdmin(e)
	a.routeConsumers(e)
	e.GET("/metrics", a.getMetrics)
	e.GET("/v1/openapi.json", serveFile(echo.MIMEApplicationJSON, a.OpenAPI))
	routeConsole(e)

	probe := []string{http.MethodGet, http.MethodHead}
	e.Match(probe, "/healthz", func(c echo.Context) error { return answer(c, status{"alive"}) })
	e.Match(probe, "/readyz", func(c echo.Context) error {
		if _, err := a.Node.Backend(); err != nil {
			return err
		}
		return answer(c, status{"ready"})
	})
	return e
}

type status struct {
	Status string `json:"status"`
}

type handler func(*call) error

func (a *api) identified(next handler) echo.HandlerFunc {
	return func(c echo.Context) error {
		backend, err := a.Node.Backend()
		if err != nil {
			return err
		}
		caller, err := a.identify(c.Request())
		if err != nil {
			return err
		}
		return next(&call{Context: c, Backend: backend, caller: caller, api: a})
	}
}

// guarded is identified, and turns away a caller who could do nothing before reading its request.
func (a *api) guarded(next handler) echo.HandlerFunc {
	return a.identified(func(c *call) error {
		if c.caller.Locked() {
			return fault.Errorf(fault.Unauthorized,
				"this server allows nothing from this client without a token; send Authorization: Bearer TOKEN, with one from `tidegate token`")
		}
		return next(c)
	})
}

// paced counts a read against the caller's rate.
func paced(next handler) handler {
	return func(c *call) error {
		if err := c.Limits.Subscribes.Allow(c.caller, c.from(), 1); err != nil {
			return err
		}
		return next(c)
	}
}

// withShare serves a request whose body counts against the node's budget until it is answered.
func withShare(next func(*call, *admit.Share) error) handler {
	const requestBytes = 16 << 10 // its goroutine and buffers
	return func(c *call) error {
		share := c.Limits.Share(c.caller)
		defer share.Release()
		if err := share.Take(min(requestBytes, int(c.Config.Limits.BatchBytes))); err != nil {
			return err
		}
		return next(c, &share)
	}
}

func upgrade(c *call) error {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return err
	}
	return socket.Accept(c.Host, c.Conns, c.Response(), c.Request(), c.caller, c.from())
}
