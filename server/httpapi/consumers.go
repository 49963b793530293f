package httpapi

import (
	"cmp"
	"net/url"
	"reflect"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

func (a *api) routeConsumers(e *echo.Echo) {
	e.GET("/v1/consumers", a.forAdmins(listConsumers))
	e.PUT("/v1/consumers/:name", a.forAdmins(putConsumer))
	e.GET("/v1/consumers/:name", a.forAdmins(getConsumer))
	e.DELETE("/v1/consumers/:name", a.forAdmins(deleteConsumer))
	e.POST("/v1/consumers/:name/resume", a.forAdmins(resumeConsumer))
	e.GET("/v1/consumers/:name/pending", a.forAdmins(listPending))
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
	settings, err := settingsOf(c.Config.Load().Templates, consumerName(c), text)
	if err != nil {
		return nil, err
	}
	if err := c.Sinks.Prepare(c.Request().Context(), &settings); err != nil {
		return nil, err
	}
	defined, err := c.Gateway.Consumers.Define(c.Request().Context(), settings)
	if err != nil {
		return nil, err
	}
	answer := shown(c, defined)[0]
	answer.Sink = defined.Sink // the one answer that shows a secret
	return answer, nil
}

// settingsOf reads the body that defines a consumer. One without settings takes those of the template for that name.
func settingsOf(templates config.Templates, name string, text []byte) (consume.Settings, error) {
	given, err := wire.ParseSettings(name, text)
	template, user := templates.For(name)
	switch {
	case given.Template != "" && (template == nil || template.Name != given.Template):
		return given, fault.Errorf(fault.BadRequest, "no template %.80q makes a consumer named %.80q; see consumer_templates in the configuration", given.Template, name)
	case template != nil && wire.OnlyNames(text):
		return template.Expand(user)
	case given.Template == "" || err != nil:
		return given, err
	}
	expanded, err := template.Expand(user)
	if err == nil && !reflect.DeepEqual(given, expanded) {
		err = fault.Errorf(fault.BadRequest, `the settings are not those of the template; give none to follow it, or leave out "template" to stop following it`)
	}
	return expanded, err
}

func getConsumer(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	found, err := c.Gateway.Consumers.Get(c.Request().Context(), consumerName(c))
	if err != nil {
		return nil, err
	}
	return shown(c, found)[0], nil
}

func resumeConsumer(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	found, err := c.Gateway.Consumers.Resume(c.Request().Context(), consumerName(c))
	if err != nil {
		return nil, err
	}
	return shown(c, found)[0], nil
}

func listConsumers(c *call) (any, error) {
	q, err := wire.ParsePageQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	page, err := c.Gateway.Consumers.List(c.Request().Context(), q)
	if err != nil {
		return nil, err
	}
	page.Consumers = shown(c, page.Consumers...)
	return page, nil
}

// shown gives the consumers their number of workers and this node's breaker, takes out their secrets, and returns them.
func shown(c *call, consumers ...consume.Consumer) []consume.Consumer {
	names := make([]string, len(consumers))
	for i := range consumers {
		names[i] = consumers[i].Name
	}
	for i, workers := range c.api.Node.CountWorkers(c.Request().Context(), names) {
		found := &consumers[i]
		found.Workers, found.Breaker = workers, c.Sinks.Breaker(found.Settings)
		found.Sink, found.Hold = found.WithoutSecrets(), consume.Hold{}
	}
	return consumers
}

func deleteConsumer(c *call) (any, error) {
	if err := wire.NoOptions(c.QueryString()); err != nil {
		return nil, err
	}
	return map[string]bool{"deleted": true}, c.Gateway.Consumers.Remove(c.Request().Context(), consumerName(c))
}

func listPending(c *call) (any, error) {
	q, err := wire.ParsePageQuery(c.QueryString())
	if err != nil {
		return nil, err
	}
	return c.Gateway.Consumers.Pending(c.Request().Context(), consumerName(c), q)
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
