package server

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/auth"
)

const forAnyone = "open to all"

// routeAccess has a request for each route that would show or change something, or says that it is open to all.
var routeAccess = map[string]string{
	"POST /v1/publish":        `/v1/publish {"subject":"/a","data":1}`,
	"POST /v1/publish/*":      "/v1/publish/a 1",
	"DELETE /v1/snapshot/*":   "/v1/snapshot/a",
	"GET /v1/snapshot/*":      "/v1/snapshot/a",
	"GET /v1/history/*":       "/v1/history/a",
	"GET /v1/deliveries/:seq": "/v1/deliveries/1",
	"GET /v1/sse/*":           "/v1/sse/a",
	"POST /v1/sse/ticket":     "/v1/sse/ticket",
	"GET /v1/consumers":       "/v1/consumers",
	"PUT /v1/consumers/:name": `/v1/consumers/c {"subject":"/a"}`,
	"GET /v1/consumers/:name": "/v1/consumers/c",

	"POST /v1/consumers/:name/resume":               "/v1/consumers/c/resume",
	"DELETE /v1/consumers/:name":                    "/v1/consumers/c",
	"GET /v1/consumers/:name/pending":               "/v1/consumers/c/pending",
	"GET /v1/consumers/:name/dead-letters":          "/v1/consumers/c/dead-letters",
	"DELETE /v1/consumers/:name/dead-letters":       "/v1/consumers/c/dead-letters",
	"POST /v1/consumers/:name/dead-letters/redrive": "/v1/consumers/c/dead-letters/redrive",

	"GET /v1/admin/nodes":                      "/v1/admin/nodes",
	"DELETE /v1/admin/nodes/:node":             "/v1/admin/nodes/x:1",
	"POST /v1/admin/reload":                    "/v1/admin/reload",
	"POST /v1/admin/retention/resume":          "/v1/admin/retention/resume",
	"POST /v1/admin/erase":                     `/v1/admin/erase {"subjects":["/**"]}`,
	"GET /v1/admin/erase/:id":                  "/v1/admin/erase/1-1",
	"GET /v1/admin/backup":                     "/v1/admin/backup",
	"GET /v1/admin/health":                     "/v1/admin/health",
	"GET /v1/admin/stats":                      "/v1/admin/stats",
	"GET /v1/admin/callers":                    "/v1/admin/callers",
	"GET /v1/admin/tenants":                    "/v1/admin/tenants",
	"GET /v1/admin/connections":                "/v1/admin/connections",
	"DELETE /v1/admin/connections":             "/v1/admin/connections?user=root",
	"GET /v1/admin/users":                      "/v1/admin/users?user=root",
	"GET /v1/admin/users/*":                    "/v1/admin/users/root",
	"DELETE /v1/admin/connections/:connection": "/v1/admin/connections/x-1",
	"GET /v1/admin/revocations":                "/v1/admin/revocations",
	"POST /v1/admin/revocations":               `/v1/admin/revocations {"user":"root"}`,
	"POST /v1/admin/recheck":                   `/v1/admin/recheck {"user":"root"}`,
	"GET /v1/admin/pprof/:profile":             "/v1/admin/pprof/heap",

	"GET /metrics": "/metrics",

	"GET /v1/ws":           forAnyone, // see opAccess
	"GET /mqtt":            forAnyone, // its CONNECT has the token
	"GET /healthz":         forAnyone,
	"HEAD /healthz":        forAnyone,
	"GET /readyz":          forAnyone,
	"HEAD /readyz":         forAnyone,
	"GET /v1/openapi.json": forAnyone,
}

var consoleFile = regexp.MustCompile(`^(GET|HEAD) /((console|sdk)/[a-z/-]+\.(js|css|svg))?$`)

// opAccess is routeAccess for the ops. RECEIPT stands for a good one.
var opAccess = map[string]string{
	"subscribe": `"id":1,"subject":"/a"`,
	"publish":   `"ref":1,"subject":"/a","data":1`,
	"consume":   `"id":1,"consumer":"c"`,
	"ack":       `"ref":1,"receipt":"RECEIPT"`,
	"nack":      `"ref":1,"receipt":"RECEIPT"`,
	"reject":    `"ref":1,"receipt":"RECEIPT"`,
	"postpone":  `"ref":1,"receipt":"RECEIPT","delay_ms":1`,
	"extend":    `"ref":1,"receipt":"RECEIPT"`,

	"connect": forAnyone, "refresh": forAnyone, "unsubscribe": forAnyone, "pause": forAnyone, "ping": forAnyone,
}

// badTokens returns tokens that must get nowhere, by the code of their refusal.
func badTokens(n *node) map[string]string {
	admin := grant.Grant{Admin: true}
	wrong, _ := auth.Sign(config.Auth{}, []byte(testSecret+"?"), "root", admin, time.Hour)
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(n.Token, ".")[1] + "."
	revoked := token(n.t, "gone", admin, time.Hour)
	n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "gone"})
	narrow := grant.Grant{Subscribe: subject.Set{"/b"}, Publish: subject.Set{"/b"}, Consume: []string{"d"}}
	return map[string]string{
		"": "unauthorized", wrong: "unauthorized", unsigned: "unauthorized",
		token(n.t, "root", admin, -time.Second): "token_expired", revoked: "token_expired",
		token(n.t, "narrow", narrow, time.Hour): "forbidden",
	}
}

func TestNoRouteAndNoOpServesABadToken(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Pprof = true })
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	receipt := n.Worker("c", nil).Next().Receipt
	tokens := badTokens(n)

	for _, route := range n.server.routes.Routes() {
		if consoleFile.MatchString(route.Method + " " + route.Path) {
			continue
		}
		request, known := routeAccess[route.Method+" "+route.Path]
		if !known {
			t.Errorf("%s %s has no row", route.Method, route.Path)
		}
		if !known || request == forAnyone {
			continue
		}
		path, body, _ := strings.Cut(request, " ")
		for token, code := range tokens {
			if code == "forbidden" && path == "/v1/sse/ticket" {
				continue // a ticket allows only what its token does
			}
			if answer := n.As(token).Do(route.Method, path, body); answer.Error == nil || answer.Error.Code != code {
				t.Errorf("%s %s got %s, want %s", route.Method, path, answer.Frame, code)
			}
		}
	}

	s := n.Dial()
	s.Send(obj{"op": "which"})
	_, list, _ := strings.Cut(s.Next().Message, "must be ")
	for _, op := range regexp.MustCompile(`, | or `).Split(list, -1) {
		fields, known := opAccess[op]
		if !known {
			t.Errorf("the op %q has no row", op)
		}
		if !known || fields == forAnyone {
			continue
		}
		for token, code := range tokens {
			s := n.As("").Dial()
			if token != "" {
				s.Send(obj{"op": "connect", "token": token})
			}
			_ = s.TrySend(`{"op":"` + op + `",` + strings.Replace(fields, "RECEIPT", receipt, 1) + "}") // it may be closed by now
			f := s.Next()
			if f.Op == "connected" {
				f = s.Next()
			}
			if s.Cut(); f.Code != code {
				t.Errorf("%s got %s, want %s", op, f, code)
			}
		}
	}
	n.AwaitCounts("c", testkit.Counts{InFlight: 1})
}
