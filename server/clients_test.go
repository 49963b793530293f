package server

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// dialWith upgrades at a path, and returns a socket if the status is 101. Headers are names and values in turn.
func (n *node) dialWith(path string, headers ...string) (*testkit.Socket, int) {
	n.t.Helper()
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Add(headers[i], headers[i+1])
	}
	//nolint:bodyclose // the library closes it
	conn, response, err := websocket.Dial(n.t.Context(), n.URL+path, &websocket.DialOptions{HTTPHeader: header, Host: header.Get("Host")})
	if response == nil {
		n.t.Fatal(err)
	}
	if err != nil {
		return nil, response.StatusCode
	}
	s := testkit.Wrap(n.t, conn)
	n.t.Cleanup(s.Cut)
	return s, response.StatusCode
}

// connectWith upgrades, sends connect, and returns the answer to that.
func (n *node) connectWith(path, token string, headers ...string) testkit.Frame {
	n.t.Helper()
	s, status := n.dialWith(path, headers...)
	if s == nil {
		n.t.Fatalf("upgrade at %s with %.60q: status %d", path, headers, status)
	}
	defer s.Cut()
	s.Send(obj{"op": "connect", "token": token})
	return s.Next()
}

func wantRoot(t *testing.T, f testkit.Frame) {
	t.Helper()
	if f.Op != "connected" || !strings.Contains(f.Raw, `"user":"root"`) {
		t.Errorf("got %s, want to be connected as root", f)
	}
}

func TestOwnOriginIsKnownByItsMeaning(t *testing.T) {
	n := startNode(t, withAnonymous("/**"))
	for _, c := range []struct{ host, own, foreign string }{
		{
			"push.example.com",
			"https://push.example.com/ HTTPS://Push.Example.com https://push.example.com:443 http://push.example.com:80/ wss://push.example.com:443 https://push.example.com. push.example.com",
			"https://push.example.com:8443 http://push.example.com:443 https://push.example.com.example.net/ https://push.example.com@example.net https://a$b.example.net",
		},
		{"push.example.com:443", "https://push.example.com wss://push.example.com/", "http://push.example.com"},
		{"[::1]:8080", "http://[0:0:0:0:0:0:0:1]:8080", "http://[::1] http://[::2]:8080"},
		{"*.example.com", "", "https://a.example.com"},
		{"null", "", "null"},
	} {
		for origin := range strings.FieldsSeq(c.own) {
			if f := n.connectWith("/v1/ws", "", "Host", c.host, "Origin", origin); f.Op != "connected" {
				t.Errorf("%s at %s got %s", origin, c.host, f)
			}
		}
		for origin := range strings.FieldsSeq(c.foreign) {
			if _, status := n.dialWith("/v1/ws", "Host", c.host, "Origin", origin); status != http.StatusForbidden {
				t.Errorf("%s at %s got status %d", origin, c.host, status)
			}
		}
	}
}

func TestDeviceOrAppHasItsTokenAndNothingElse(t *testing.T) {
	n := startNode(t, withAnonymous("/**"), func(c *config.Config) { c.Auth.Anonymous.Metrics = true })
	nobody, bearer := n.As(""), "Bearer "+n.Token
	ticket, cookie := getTicket(n.API)
	for _, origin := range []string{"file://", "file:///", "capacitor://localhost", "app://.", "chrome-extension://abc", "esp32", "https://example.net/a/library"} {
		wantRoot(t, n.connectWith("/v1/ws", n.Token, "Origin", origin))
		wantRoot(t, n.connectWith("/v1/ws", "", "Origin", origin, "Authorization", bearer))
		wantRoot(t, n.connectWith("/v1/ws", n.Token, "Origin", origin, "User-Agent", "Mozilla/5.0"))
		h := n.Do(http.MethodGet, "/v1/history/a", nil, "Origin", origin, "User-Agent", "Mozilla/5.0")
		if h.Status != http.StatusOK || h.Header.Get("Access-Control-Allow-Origin") != origin || h.Header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("%s got %d %v", origin, h.Status, h.Header)
		}

		wantFailure(t, n.connectWith("/v1/ws", "", "Origin", origin), "unauthorized", "without a token")
		s, _ := n.dialWith("/v1/ws", "Origin", origin)
		s.Send(obj{"op": "publish", "subject": "/a", "data": 1})
		wantFailure(t, s.Next(), "unauthorized", "without a token")
		s.Cut()
		wantRoutesRefuse(t, nobody, append([]string{"GET /metrics"}, dataRoutes...), 401, "unauthorized", "Origin", origin)
		wantRoutesRefuse(t, n.API, []string{"POST /v1/sse/ticket", "GET " + ticket}, 403, "forbidden", "Origin", origin, "Cookie", asSent(cookie))

		// A proxy has turned the login of a browser's user into a token.
		wantFailure(t, n.connectWith("/v1/ws", "", "Origin", origin, "Authorization", bearer, "User-Agent", "Mozilla/5.0"), "unauthorized", "without a token")
		wantRoutesRefuse(t, n.API, dataRoutes, 401, "unauthorized", "Origin", origin, "User-Agent", "Mozilla/5.0", "Cookie", "login=1")
	}
	n.wantNothingStored()
}

func TestCredentialsOfOtherSchemesAreIgnored(t *testing.T) {
	n := startNode(t, withAnonymous("/public"))
	for _, foreign := range []string{"Basic YTpi", "Negotiate", `Digest username="a.b", realm="c"`, "AWS4-HMAC-SHA256 Credential=a/b, Signature=c"} {
		wantRoot(t, n.connectWith("/v1/ws", n.Token, "Authorization", foreign))
		wantRoot(t, n.connectWith("/v1/ws", "", "Authorization", foreign, "Authorization", "bearer  "+n.Token))
		n.OK(http.MethodGet, "/v1/history/a", nil, "Authorization", foreign+", Bearer "+n.Token)
		n.OK(http.MethodGet, "/v1/history/public", nil, "Authorization", foreign)
		wantRoutesRefuse(t, n.API, dataRoutes, 401, "unauthorized", "Authorization", foreign)
	}
}

func TestSpareSlashesReachEveryRoute(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Pprof = true })
	for _, path := range []string{"//v1/ws", "/v1//ws", "///v1///ws", "/v1/ws/"} {
		wantRoot(t, n.connectWith(path, n.Token))
	}
	for route, request := range routeAccess {
		method, path, _ := strings.Cut(route, " ")
		if request != forAnyone {
			path, _, _ = strings.Cut(request, " ")
		}
		doubled := strings.ReplaceAll(path, "/", "//")
		if want, got := n.As("").Do(method, path, nil), n.As("").Do(method, doubled, nil); got.Status != want.Status {
			t.Errorf("%s %s got %d, want %d", method, doubled, got.Status, want.Status)
		}
	}
	n.OK(http.MethodPost, "//v1//sse//ticket", nil)
	n.OK(http.MethodPost, "//v1//publish", obj{"subject": "/a", "data": 1})
	n.Get("//")
	n.Get("//sdk//tidegate.js")
}

func TestSpareSlashesNeverChangeWhatARequestNames(t *testing.T) {
	n := startNode(t)
	for path, want := range map[string]string{"a/b": "/a/b", "/a/b": "/a/b", "%2Fa%2Fb": "/a/b", "a%252F%20b": "/a%2F b"} {
		if got := n.OK(http.MethodPost, "//v1//publish/"+path, "1").Subject; got != want {
			t.Errorf("%s names %q, want %q", path, got, want)
		}
	}
	for _, path := range []string{"a//b", "a/%2Fb", "//a", "/%2Fa", "a/", "", "/"} {
		wantRefusal(t, n.Do(http.MethodPost, "//v1/publish/"+path, "1"), 400, "bad_subject", "")
	}

	n.Define("dead-letters", "/a", nil)
	for _, path := range []string{"/v1/consumers//dead-letters", "/v1/consumers/dead-letters/"} {
		if answer := n.Do(http.MethodDelete, path, nil); answer.Status == http.StatusOK {
			t.Errorf("DELETE %s, which lacks a name, got %s", path, answer.Frame)
		}
	}
	n.Get("//v1/consumers/dead-letters")
}

func TestPolyfillsOfEventSourceResume(t *testing.T) {
	n := startNode(t)
	first := n.head()
	n.Publish("/a", 1)
	last := n.head()
	n.Publish("/a", 2)
	for _, query := range []string{
		"lastEventId=LAST", "lastEventID=LAST&r=0123", "Last-Event-ID=LAST", "last_event_id=LAST&padding=true",
		"evs_buffer_size_limit=262144&evs_preamble=2056&evs_last_event_id=LAST",
		"lastEventId=LAST&cursor=FIRST", "lastEventId=FIRST&lastEventId=LAST", "cursor=LAST&lastEventId=&_=123",
	} {
		path := "/v1/sse/a?snapshot=none&" + strings.NewReplacer("FIRST", first, "LAST", last).Replace(query)
		testkit.WantOutline(t, openEvents(n.API, path).until("synced"), "subscribed", "recovered /a 2", "synced")
	}
	events := openEvents(n.API, "/v1/sse/a?snapshot=none&lastEventId="+first, "Last-Event-ID", last)
	testkit.WantOutline(t, events.until("synced"), "subscribed", "recovered /a 2", "synced")
}

func TestCacheBustersAreIgnoredAndMisspeltOptionsAreNot(t *testing.T) {
	n := startNode(t)
	for _, query := range []string{"_=123", "_=1&_=2", "_t=1", "t=1", "cacheBuster=x", "no-cache", "1798196529681", "0.4711"} {
		n.Get("/v1/history/a?" + query)
		n.Get("/v1/admin/stats?" + query)
		n.OK(http.MethodPost, "/v1/publish/a?"+query, "1")
		wantRoot(t, n.connectWith("/v1/ws?"+query, n.Token))
	}
	for _, name := range []string{"cursr", "Cursor", "_cursor", "lst", "conflateMs", "lastEvntId", "since", "filter"} {
		wantRefusal(t, n.Do(http.MethodGet, "/v1/sse/a?_=1&"+name+"=1", nil, "Accept", "text/event-stream"), 400, "bad_request", name)
	}
	wantRefusal(t, n.Do(http.MethodGet, "/v1/history/a?lastEventId=1", nil), 400, "bad_request", "cursor")
}

func TestEventSourceIsToldToTryAgainAfterAPassingRefusal(t *testing.T) {
	var gate syncGate
	n := startNodeOn(t, gate.disk(), withLimits(func(l *config.Limits) { l.UserConnections = 1 }))
	wantPostponed := func(api testkit.API, code string) {
		t.Helper()
		events := openEvents(api, "/v1/sse/a", "Accept", "text/event-stream")
		if line, _ := events.lines.ReadString('\n'); !regexp.MustCompile(`^retry: 1\d{3}\n$`).MatchString(line) {
			t.Errorf("the stream starts with %q", line)
		}
		wantFailure(t, events.next(), code, "")
		events.wantEnd()
	}
	alice := n.user("alice")
	idle := visitor(alice)
	wantPostponed(alice, "rate_limited")
	wantRefusal(t, n.As("").Do(http.MethodGet, "/v1/sse/a", nil, "Accept", "text/event-stream"), 401, "unauthorized", "")

	publisher := n.Dial()
	release := gate.hold(t, func() { publisher.Send(obj{"op": "publish", "subject": "/a", "data": 1}) })
	var stopping sync.WaitGroup
	stopping.Go(n.stop)
	idle.Closed()
	wantPostponed(n.API, "unavailable")
	wantRefusal(t, n.Do(http.MethodGet, "/readyz", nil, "Accept", "text/event-stream"), 503, "unavailable", "")
	release()
	publisher.Closed()
	stopping.Wait()
}

func TestPreflightAllowsTheHeadersThatAnAllowedOriginAsksFor(t *testing.T) {
	nobody := startNode(t, withAllowedOrigin).As("")
	const asked = "baggage,sentry-trace,traceparent,x-requested-with"
	for origin, want := range map[string]bool{allowedOrigin: true, "https://example.net": false} {
		h := nobody.Do(http.MethodOptions, "/v1/publish/a", nil, "Origin", origin,
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", asked, "Access-Control-Request-Private-Network", "true").Header
		if strings.Contains(h.Get("Access-Control-Allow-Headers"), asked) != want || (h.Get("Access-Control-Allow-Private-Network") == "true") != want {
			t.Errorf("%s got %v", origin, h)
		}
	}
}
