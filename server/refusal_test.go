package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// wantFailure checks an error frame, or the error of an HTTP answer. Its message must
// contain says, and have two parts: the cause and the remedy.
func wantFailure(t *testing.T, f testkit.Frame, code, says string) {
	t.Helper()
	e := f
	if f.Error != nil {
		e = *f.Error
	}
	if e.Code != code || !strings.Contains(e.Message, says) || !strings.Contains(e.Message, "; ") {
		t.Errorf("got %s, want a %s error with a remedy that says %q", f, code, says)
	}
}

func wantRefusal(t *testing.T, a testkit.Answer, status int, code, says string) {
	t.Helper()
	if a.Status != status || a.Header.Get("Content-Type") != "application/json" {
		t.Errorf("got status %d and %q with %s, want %d and JSON", a.Status, a.Header.Get("Content-Type"), a.Frame, status)
	}
	wantFailure(t, a.Frame, code, says)
}

func (n *node) wantNothingStored() {
	n.t.Helper()
	if stored := append(n.History("/**"), n.Snapshots("/**")...); len(stored) > 0 {
		n.t.Errorf("stored: %d messages, the first on %s", len(stored), stored[0].Subject)
	}
}

func TestBadRoutesAndOptionsAreRefused(t *testing.T) {
	n := startNode(t)
	for _, c := range []struct {
		request    string
		status     int
		code, says string
	}{
		{"GET /v2/snapshot/a", 404, "not_found", "/v1/snapshot/{pattern}"},
		{"GET /v1/history", 404, "not_found", "/v1/history/{pattern}"},
		{"POST /v1/publish%2Fa", 404, "not_found", "/v1/publish/{subject}"},
		{"GET /v1/publish/a", 405, "method_not_allowed", "POST"},
		{"PUT /v1/snapshot/a", 405, "method_not_allowed", "DELETE"},
		{"GET /v1/ws", 400, "bad_request", "Upgrade"},

		{"POST /v1/publish/a?retain=false", 400, "bad_request", `nearest is "retained"`},
		{"POST /v1/publish/a?retained=0", 400, "bad_request", "true or false"},
		{"POST /v1/publish/a?qos=1", 400, "bad_request", `"guaranteed" or "standard"`},
		{"POST /v1/publish/a?qos=standard&qos=guaranteed", 400, "bad_request", "twice"},
		{"POST /v1/publish/a?qos=%zz", 400, "bad_request", "percent-encode"},
		{"POST /v1/publish/a?expires_at=soon", 400, "bad_request", "milliseconds"},
		{"POST /v1/publish/a?idempotency_ttl_ms=5", 400, "bad_request", "needs an idempotency key"},
		{"POST /v1/publish/a?idempotency_key=" + strings.Repeat("k", 257), 400, "bad_request", "256"},
		{"POST /v1/publish?qos=standard", 400, "bad_request", "takes none"},
		{"DELETE /v1/snapshot/a?qos=standard", 400, "bad_request", "takes none"},

		{"GET /v1/snapshot/a?limit=0", 400, "bad_request", "1 to 10000"},
		{"GET /v1/snapshot/a?page=2", 400, "bad_request", "next_page"},
		{"GET /v1/history/a?limit=10001", 400, "bad_request", "1 to 10000"},
		{"GET /v1/history/a?last=-1", 400, "bad_request", "1 to 10000"},
		{"GET /v1/history/a?since=2026-01-31T12:00:00+01:00", 400, "bad_request", "%2B"},
		{"GET /v1/history/a?cursor=nonsense", 410, "unknown_cursor", "without a cursor"},
		{"GET /v1/sse/a?snapshot=false", 400, "bad_request", `"all" or "none"`},
		{"GET /v1/sse/a?priority=urgent", 400, "bad_request", `"high"`},
		{"GET /v1/sse/a?last=1&conflate_ms=5", 400, "bad_request", "no replay"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		wantRefusal(t, n.Do(method, path, "1"), c.status, c.code, c.says)
	}
	n.wantNothingStored()
}

func TestHealthRoutesNeedNoToken(t *testing.T) {
	nobody := startNode(t).As("")
	for path, want := range map[string]string{"/healthz": `{"status":"alive"}`, "/readyz": `{"status":"ready"}`} {
		if got := nobody.Get(path).Raw; got != want+"\n" {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
		nobody.OK(http.MethodHead, path, nil)
	}
}
