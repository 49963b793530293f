package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
)

const allowedOrigin = "https://app.example.com"

func withAllowedOrigin(c *config.Config) { c.AllowedOrigins = []string{allowedOrigin} }

func (n *node) upgradeStatus(origin string) int {
	n.t.Helper()
	//nolint:bodyclose // the library closes it
	conn, response, err := websocket.Dial(n.t.Context(), n.URL+"/v1/ws", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}})
	if response == nil {
		n.t.Fatal(err)
	}
	if err == nil {
		_ = conn.CloseNow()
	}
	return response.StatusCode
}

func TestOwnAndAllowedOriginsMayReadAnswersAndErrors(t *testing.T) {
	n := startNode(t, withAllowedOrigin)
	for _, origin := range []string{allowedOrigin, n.URL} {
		for what, h := range map[string]http.Header{
			"answer": n.Do(http.MethodPost, "/v1/publish/a", "1", "Origin", origin).Header,
			"401":    n.As("").Do(http.MethodGet, "/v1/history/a", nil, "Origin", origin).Header,
			"404":    n.Do(http.MethodGet, "/nowhere", nil, "Origin", origin).Header,
			"stream": openEvents(n.API, "/v1/sse/a", "Origin", origin).header,
		} {
			if h.Get("Access-Control-Allow-Origin") != origin || h.Get("Vary") != "Origin" || h.Get("Access-Control-Allow-Credentials") != "" {
				t.Errorf("%s for %s: %v", what, origin, h)
			}
		}
		if status := n.upgradeStatus(origin); status != http.StatusSwitchingProtocols {
			t.Errorf("upgrade from %s: status %d", origin, status)
		}
	}
}

func TestPreflightNeedsNoToken(t *testing.T) {
	a := startNode(t, withAllowedOrigin).As("").Do(http.MethodOptions, "/v1/snapshot/a", nil,
		"Origin", allowedOrigin, "Access-Control-Request-Method", "DELETE")
	allowed := a.Header.Get("Access-Control-Allow-Methods") + a.Header.Get("Access-Control-Allow-Headers")
	for _, want := range []string{"POST", "DELETE", "Authorization", "Content-Type", "Content-Encoding", "Idempotency-Key", "Last-Event-ID"} {
		if a.Status != http.StatusNoContent || !strings.Contains(allowed, want) {
			t.Errorf("got status %d and %q, want 204 and %s", a.Status, allowed, want)
		}
	}
}

func TestOtherOriginsAreRefusedAndLogged(t *testing.T) {
	n := startNode(t, withAllowedOrigin)
	for _, origin := range []string{"http://app.example.com", allowedOrigin + ".example.net", allowedOrigin + ":8443", "http://127.0.0.1:1", "null"} {
		for _, route := range []string{"POST /v1/publish/a", "OPTIONS /v1/publish/a", "GET /v1/sse/a"} {
			method, path, _ := strings.Cut(route, " ")
			a := n.Do(method, path, "1", "Origin", origin)
			if wantRefusal(t, a, 403, "forbidden", "allowed_origins"); a.Header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s from %s: %v", route, origin, a.Header)
			}
		}
		if status := n.upgradeStatus(origin); status != http.StatusForbidden {
			t.Errorf("upgrade from %s: status %d", origin, status)
		}
		if log := n.log.String(); !strings.Contains(log, "origin="+origin+"\n") || !strings.Contains(log, "allowed_origins") {
			t.Errorf("the log lacks %s or the setting:\n%s", origin, log)
		}
	}
	n.wantNothingStored()
}
