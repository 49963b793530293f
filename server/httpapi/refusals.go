package httpapi

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/server/recent"
)

// uses says what a request to each route is, where it is more than an HTTP request.
var uses = map[string]struct{ transport, action string }{
	"GET /v1/ws":            {"websocket", recent.Connect},
	"GET /mqtt":             {"mqtt", recent.Connect},
	"GET " + streamRoute:    {"sse", recent.Subscribe},
	"POST /v1/publish":      {"http", recent.Publish},
	"POST /v1/publish/*":    {"http", recent.Publish},
	"DELETE /v1/snapshot/*": {"http", recent.Publish},
	"GET /v1/snapshot/*":    {"http", recent.Read},
	"GET /v1/history/*":     {"http", recent.Read},
}

// noteRefusal records a failure for its user, if the request has a token that was well signed.
func (c *call) noteRefusal(err error) {
	if fault.Internal(err) && c.Request().Context().Err() != nil { // the client has gone
		return
	}
	route := c.Request().Method + " " + c.Path()
	use, known := uses[route]
	attempt := recent.Attempt{Action: use.action, Subjects: c.subjects, Route: route}
	switch {
	case !known:
		use.transport, attempt.Action, attempt.Consumer = "http", recent.Request, c.Param("name")
	case attempt.Subjects == nil && route[len(route)-1] == '*':
		attempt.Subjects = []string{pathName(c)}
	}
	c.Events.Refused(recent.Client{Caller: c.caller, Transport: use.transport, Address: c.from()}, attempt, err)
}
