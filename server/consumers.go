package server

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/protocol"
)

func (s *Server) routeConsumers(e *echo.Echo) {
	e.GET("/v1/consumers", s.forAdmins((*core).listConsumers))
	e.PUT("/v1/consumers/:name", s.forAdmins((*core).putConsumer))
	e.GET("/v1/consumers/:name", s.forAdmins((*core).getConsumer))
	e.DELETE("/v1/consumers/:name", s.forAdmins((*core).deleteConsumer))
	e.POST("/v1/consumers/:name/resume", s.forAdmins((*core).resumeConsumer))
	e.GET("/v1/consumers/:name/dead-letters", s.forAdmins((*core).listDeadLetters))
	e.DELETE("/v1/consumers/:name/dead-letters", s.forAdmins((*core).purge))
	e.POST("/v1/consumers/:name/dead-letters/redrive", s.forAdmins((*core).redrive))
}

// consumerName returns the name in the path, percent-decoded exactly once.
func consumerName(c echo.Context) string {
	escaped, _, _ := strings.Cut(strings.TrimPrefix(c.Request().URL.EscapedPath(), "/v1/consumers/"), "/")
	name, _ := url.PathUnescape(escaped) // net/http has refused what cannot be decoded
	return name
}

func (s *core) putConsumer(c echo.Context) (any, error) {
	text, err := s.readObject(c)
	if err != nil {
		return nil, err
	}
	settings, err := protocol.ParseSettings(consumerName(c), text)
	if err != nil {
		return nil, err
	}
	if err := s.prepareSink(c.Request().Context(), &settings); err != nil {
		return nil, err
	}
	defined, err := s.gateway.Consumers.Define(c.Request().Context(), settings)
	answer := s.shown(defined)
	answer.Sink = defined.Sink // the one answer that shows a secret
	return answer, err
}

func (s *core) getConsumer(c echo.Context) (any, error) {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	found, err := s.gateway.Consumers.Get(c.Request().Context(), consumerName(c))
	return s.shown(found), err
}

func (s *core) resumeConsumer(c echo.Context) (any, error) {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	found, err := s.gateway.Consumers.Resume(c.Request().Context(), consumerName(c))
	return s.shown(found), err
}

func (s *core) listConsumers(c echo.Context) (any, error) {
	q, err := protocol.ParsePageQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	page, err := s.gateway.Consumers.List(c.Request().Context(), q)
	for i, found := range page.Consumers {
		page.Consumers[i] = s.shown(found)
	}
	return page, err
}

// shown returns a consumer with this node's breaker, and without secrets.
func (s *core) shown(c protocol.Consumer) protocol.Consumer {
	c.Breaker = s.sinks.Breaker(c.Settings)
	c.Sink, c.Hold = c.WithoutSecrets(), protocol.Hold{}
	return c
}

func (s *core) deleteConsumer(c echo.Context) (any, error) {
	if err := protocol.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"deleted": true}, s.gateway.Consumers.Remove(c.Request().Context(), consumerName(c))
}

func (s *core) listDeadLetters(c echo.Context) (any, error) {
	q, err := protocol.ParsePageQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return s.gateway.Consumers.DeadLetters(c.Request().Context(), consumerName(c), q)
}

func (s *core) redrive(c echo.Context) (any, error) {
	n, err := s.revisit(c, true)
	return map[string]int{"redriven": n}, err
}

func (s *core) purge(c echo.Context) (any, error) {
	n, err := s.revisit(c, false)
	return map[string]int{"purged": n}, err
}

func (s *core) revisit(c echo.Context, redrive bool) (int, error) {
	text, readErr := s.readObject(c)
	which, err := protocol.ParseSelection(text)
	if err := cmp.Or(readErr, err); err != nil {
		return 0, err
	}
	return s.gateway.Consumers.Revisit(c.Request().Context(), consumerName(c), which, redrive)
}
