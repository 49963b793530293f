package httpapi

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/wire"
)

func (a *api) routeConsumers(e *echo.Echo) {
	e.GET("/v1/consumers", a.forAdmins(listConsumers))
	e.PUT("/v1/consumers/:name", a.forAdmins(putConsumer))
	e.GET("/v1/consumers/:name", a.forAdmins(getConsumer))
	e.DELETE("/v1/consumers/:name", a.forAdmins(deleteConsumer))
	e.POST("/v1/consumers/:name/resume", a.forAdmins(resumeConsumer))
	e.GET("/v1/consumers/:name/dead-letters", a.forAdmins(listDeadLetters))
	e.DELETE("/v1/consumers/:name/dead-letters", a.forAdmins(purge))
	e.POST("/v1/consumers/:name/dead-letters/redrive", a.forAdmins(redrive))
}

// consumerName returns the name in the path, percent-decoded exactly once.
func consumerName(c echo.Context) string {
	escaped, _, _ := strings.Cut(strings.TrimPrefix(c.Request().URL.EscapedPath(), "/v1/consumers/"), "/")
	name, _ := url.PathUnescape(escaped) // net/http has refused what cannot be decoded
	return name
}

func putConsumer(c *call) (any, error) {
	text, err := readObject(c)
	if err != nil {
		return nil, err
	}
	settings, err := wire.ParseSettings(consumerName(c), text)
	if err != nil {
		return nil, err
	}
	if err := c.Sinks.Prepare(c.Request().Context(), &settings); err != nil {
		return nil, err
	}
	defined, err := c.Gateway.Consumers.Define(c.Request().Context(), settings)
	answer := shown(c.Sinks, defined)
	answer.Sink = defined.Sink // the one answer that shows a secret
	return answer, err
}

func getConsumer(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	found, err := c.Gateway.Consumers.Get(c.Request().Context(), consumerName(c))
	return shown(c.Sinks, found), err
}

func resumeConsumer(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	found, err := c.Gateway.Consumers.Resume(c.Request().Context(), consumerName(c))
	return shown(c.Sinks, found), err
}

func listConsumers(c *call) (any, error) {
	q, err := wire.ParsePageQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	page, err := c.Gateway.Consumers.List(c.Request().Context(), q)
	for i, found := range page.Consumers {
		page.Consumers[i] = shown(c.Sinks, found)
	}
	return page, err
}

// shown returns a consumer with this node's breaker, and without secrets.
func shown(sinks Sinks, c consume.Consumer) consume.Consumer {
	c.Breaker = sinks.Breaker(c.Settings)
	c.Sink, c.Hold = c.WithoutSecrets(), consume.Hold{}
	return c
}

func deleteConsumer(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"deleted": true}, c.Gateway.Consumers.Remove(c.Request().Context(), consumerName(c))
}

func listDeadLetters(c *call) (any, error) {
	q, err := wire.ParsePageQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return c.Gateway.Consumers.DeadLetters(c.Request().Context(), consumerName(c), q)
}

func redrive(c *call) (any, error) {
	n, err := revisit(c, true)
	return map[string]int{"redriven": n}, err
}

func purge(c *call) (any, error) {
	n, err := revisit(c, false)
	return map[string]int{"purged": n}, err
}

func revisit(c *call, redrive bool) (int, error) {
	text, readErr := readObject(c)
	which, err := wire.ParseSelection(text)
	if err := cmp.Or(readErr, err); err != nil {
		return 0, err
	}
	return c.Gateway.Consumers.RedriveOrPurge(c.Request().Context(), consumerName(c), which, redrive)
}
