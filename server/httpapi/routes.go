package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/socket"
)

func (a *api) routes() *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = a.answerError
	e.Pre(dropUnreadBody, tidyPath, a.checkOrigin)

	e.POST("/v1/publish", a.guarded(withBody(publishBatch)))
	e.POST("/v1/publish/*", a.guarded(withBody(publishOne)))
	e.DELETE("/v1/snapshot/*", a.guarded(withoutBody(deleteSnapshot)))
	e.GET("/v1/snapshot/*", a.guarded(withoutBody(paged(getSnapshots))))
	e.GET("/v1/history/*", a.guarded(withoutBody(paged(getHistory))))
	e.GET("/v1/deliveries/:seq", a.guarded(withoutBody(paged(getReport))))
	e.GET(streamRoute, tokenFromQuery(a.guarded(stream)))
	e.POST(ticketPath, a.identified(issueTicket))
	e.GET("/v1/ws", a.identified(upgrade))
	e.GET("/mqtt", a.identified(upgradeToMQTT))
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

// dropUnreadBody keeps HTTP/2 from buffering a body that nothing will read, for as long as the answer takes.
func dropUnreadBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			dropBody(r)
		}
		defer dropBody(r)
		return next(c)
	}
}

func dropBody(r *http.Request) {
	if r.ProtoMajor == 2 { // HTTP/1 leaves it in the socket, and would wait for it in Close
		_ = r.Body.Close() // never fails
	}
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
		served := &call{Context: c, Backend: backend, api: a}
		if served.caller, err = a.identify(c.Request()); err == nil {
			err = next(served)
		}
		if err != nil {
			served.noteRefusal(err)
		}
		return err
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

func upgrade(c *call) error {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return err
	}
	c.Limits.Pace(c.caller.Payer())
	return socket.Accept(c.Host, c.Conns, c.Response(), c.Request(), c.caller, c.from())
}

// upgradeToMQTT ignores any query, since MQTT's libraries pass on that of their URL.
func upgradeToMQTT(c *call) error {
	c.Limits.Pace(c.caller.Payer())
	return c.api.MQTT.Upgrade(c.Response(), c.Request(), c.caller, c.from())
}
