package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/testkit"
)

func (n *node) awaitStats(want map[string]float64) {
	n.t.Helper()
	var got map[string]float64
	for name, value := range want {
		testkit.Eventually(n.t, name+" is as expected", func() bool {
			return json.Unmarshal([]byte(n.Get("/v1/admin/stats").Raw), &got) == nil && got[name] == value
		})
	}
}

func TestMetricsCountWhatHappensAndNameNobody(t *testing.T) {
	n := startNode(t, withTail(config.KiB))
	s := n.user("alice").Dial()
	s.Subscribe("/secret", obj{"cursor": "unknown"})
	n.Publish("/secret", 1)
	s.Next()
	n.Batch(obj{"subject": "/secret", "data": 2, "qos": "standard"})
	s.Next()
	n.Do(http.MethodPost, "/v1/publish/*", 1)
	n.awaitStats(map[string]float64{
		"ready": 1, "connections": 1, "subscriptions": 1, "published_total": 2, "delivered_total": 2, "resyncs_total": 1,
		"seq": 1, "snapshots": 1, "http_errors_total": 1,
	})

	for range 3 { // more than the socket takes
		n.Publish("/secret", strings.Repeat("x", 400<<10))
	}
	n.awaitStats(map[string]float64{"subscriptions_behind": 1})
	s.Cut()
	n.awaitStats(map[string]float64{"connections": 0, "subscriptions": 0, "subscriptions_behind": 0, "outbound_bytes": 0})

	text := n.Get("/metrics").Raw
	for _, name := range []string{"commit_seconds_count", "delivery_seconds_count", "disk_bytes", "fell_behind_total"} {
		if !strings.Contains(text, "\ntidegate_"+name+" ") || strings.Contains(text, "\ntidegate_"+name+" 0\n") {
			t.Errorf("%s is missing or zero", name)
		}
	}
	if strings.Contains(text, "alice") || strings.Contains(text, "secret") {
		t.Errorf("the metrics name a user or a subject:\n%s", text)
	}
}

func TestMetricsNeedAPermissionThatAllowsNothingElse(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Auth.Grants = []config.Grant{{User: "granted", Metrics: true}} })
	wantRefusal(t, n.As("").Do(http.MethodGet, "/metrics", nil), 401, "unauthorized", "auth.anonymous.metrics")
	wantRefusal(t, n.user("alice").Do(http.MethodGet, "/metrics", nil), 403, "forbidden", "--metrics")
	n.user("granted").Get("/metrics")

	scraper := n.As(token(t, "prometheus", grant.Grant{Metrics: true}, time.Hour))
	for _, path := range []string{"/v1/snapshot/a", "/v1/admin/stats", "/v1/admin/pprof/heap"} {
		wantRefusal(t, scraper.Do(http.MethodGet, path, nil), 403, "forbidden", "permissions")
	}
	n.server.instance.Load().caughtUp.Store(false)
	if text := scraper.Get("/metrics").Raw; !strings.Contains(text, "\ntidegate_ready 0\n") {
		t.Errorf("a node that is not ready answered %.200s", text)
	}

	n.config.Auth.Anonymous.Metrics = true
	n.restart()
	n.As("").Get("/metrics")
	wantRefusal(t, n.As("").Do(http.MethodGet, "/v1/snapshot/a", nil), 401, "unauthorized", "allows nothing")
}

func TestProfilesAreOffUntilAskedFor(t *testing.T) {
	n := startNode(t)
	wantRefusal(t, n.Do(http.MethodGet, "/v1/admin/pprof/goroutine", nil), 404, "not_found", "pprof: true")
	n.config.Pprof = true
	n.restart()
	if got := n.Get("/v1/admin/pprof/goroutine?debug=1").Raw; !strings.Contains(got, "netio.(*writer)") {
		t.Errorf("got %.200s", got)
	}
}
