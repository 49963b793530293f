package server

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestConsoleAndSDKAreServedAsWrittenWithoutAToken(t *testing.T) {
	n := startNode(t)
	for route, want := range map[string]struct{ source, contentType string }{
		"/":                      {"../web/index.html", "text/html; charset=utf-8"},
		"/console/main.js":       {"../web/console/main.js", "text/javascript; charset=utf-8"},
		"/console/css/theme.css": {"../web/console/css/theme.css", "text/css; charset=utf-8"},
		"/console/icon.svg":      {"../web/console/icon.svg", "image/svg+xml"},
		"/sdk/tidegate.js":       {"../js-client/src/tidegate.js", "text/javascript; charset=utf-8"},
	} {
		source, err := os.ReadFile(want.source)
		if err != nil {
			t.Fatal(err)
		}
		response, err := testkit.HTTP.Get(n.URL + route)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || string(body) != string(source) {
			t.Errorf("%s: status %d, error %v, and a body other than %s", route, response.StatusCode, err, want.source)
		}
		for name, value := range map[string]string{"Content-Type": want.contentType, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"} {
			if got := response.Header.Get(name); got != value {
				t.Errorf("%s: %s is %q, want %q", route, name, got, value)
			}
		}
	}
}

func TestConsolePolicyAllowsOnlyItsOwnServer(t *testing.T) {
	policy := startNode(t).Do(http.MethodHead, "/", nil).Header.Get("Content-Security-Policy")
	for _, want := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, want) {
			t.Errorf("the policy %q lacks %s", policy, want)
		}
	}
	for directive := range strings.SplitSeq(policy, "; ") {
		if name, sources, _ := strings.Cut(directive, " "); strings.HasSuffix(name, "-src") && sources != "'self'" && sources != "'none'" {
			t.Errorf("%s allows %s", name, sources)
		}
	}
}

func TestOnlyAnUnchangedFileIsNotSentAgain(t *testing.T) {
	n := startNode(t)
	etag := n.Do(http.MethodHead, "/sdk/tidegate.js", nil).Header.Get("ETag")
	for route, want := range map[string]int{"/sdk/tidegate.js": http.StatusNotModified, "/console/main.js": http.StatusOK} {
		if got := n.Do(http.MethodGet, route, nil, "If-None-Match", etag).Status; got != want {
			t.Errorf("%s with the SDK's ETag: status %d, want %d", route, got, want)
		}
	}
}

func TestSDKIsServedToAllowedOriginsOnly(t *testing.T) {
	const allowed = "https://app.example.com"
	n := startNode(t, func(c *config.Config) { c.AllowedOrigins = []string{allowed} })

	answer := n.Do(http.MethodGet, "/sdk/tidegate.js", nil, "Origin", allowed)
	if got := answer.Header.Get("Access-Control-Allow-Origin"); answer.Status != http.StatusOK || got != allowed {
		t.Errorf("allowed origin: status %d, Access-Control-Allow-Origin %q", answer.Status, got)
	}
	if got := n.Do(http.MethodGet, "/sdk/tidegate.js", nil, "Origin", "https://other.example.com").Status; got != http.StatusForbidden {
		t.Errorf("other origin: status %d, want 403", got)
	}
	if got := n.Do(http.MethodGet, "/sdk/tidegate.js", nil).Header.Get("Vary"); got != "Origin" {
		t.Errorf("no origin: Vary is %q, want Origin", got)
	}
}

func TestPathsBesideTheConsoleStayUnknown(t *testing.T) {
	n := startNode(t)
	for _, route := range []string{"/nothing", "/console/", "/console/nothing.js", "/sdk/", "/sdk/../package.json", "/embed.go", "/v1/nothing"} {
		answer := n.Do(http.MethodGet, route, nil)
		if answer.Status != http.StatusNotFound || !strings.Contains(answer.String(), `"code":"not_found"`) {
			t.Errorf("%s: status %d, %s; want the JSON 404", route, answer.Status, answer.Frame)
		}
	}
}
