package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/auth"
)

func withAnonymous(patterns ...subject.Pattern) func(*config.Config) {
	return func(c *config.Config) { c.Auth.Anonymous = config.Anonymous{Subscribe: patterns, Publish: patterns} }
}

func granting(patterns ...subject.Pattern) grant.Grant {
	return grant.Grant{Subscribe: patterns, Publish: patterns}
}

func forgedToken(t *testing.T) string {
	t.Helper()
	signed, err := auth.Sign(config.Auth{}, []byte(testSecret+", but another"), "root", grant.Grant{Admin: true}, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

// wantClose checks that the server's next and last frame is an error, followed by the given close.
func wantClose(t *testing.T, s *testkit.Socket, status int, code string) {
	t.Helper()
	got, frames := s.Closed()
	testkit.WantOutline(t, frames, "error "+code)
	if last := frames[0].Raw; got != status || strings.Contains(last, `"id":`) || strings.Contains(last, `"ref":`) {
		t.Errorf("got %s and the close code %d, want %d and neither id nor ref", last, got, status)
	}
}

var (
	readRoutes  = []string{"GET /v1/snapshot/a", "GET /v1/history/a", "GET /v1/sse/a"}
	writeRoutes = []string{"POST /v1/publish/a", "POST /v1/publish", "DELETE /v1/snapshot/a"}
	dataRoutes  = append(readRoutes, writeRoutes...)
)

func wantRoutesRefuse(t *testing.T, a testkit.API, routes []string, status int, code string, headers ...string) {
	t.Helper()
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		answer := a.Do(method, path, obj{"subject": "/a", "data": 1}, headers...)
		if wantRefusal(t, answer, status, code, ""); (answer.Header.Get("WWW-Authenticate") != "") != (status == 401) {
			t.Errorf("%s: status %d with the headers %v", route, status, answer.Header)
		}
	}
}

func TestRequestsOutsideTheGrantAreRefusedOnEveryRouteAndOp(t *testing.T) {
	const subscribe, publish = `{"op":"subscribe","id":1,"subject":"/a"}`, `{"op":"publish","subject":"/a","data":1}`
	both := []string{subscribe, publish}
	closed, open := startNode(t), startNode(t, withAnonymous("/public/**"))
	as := func(g grant.Grant) testkit.API { return closed.As(token(t, "alice", g, time.Hour)) }
	for name, c := range map[string]struct {
		api            testkit.API
		routes, frames []string
		status         int
		code           string
	}{
		"no token":        {closed.As(""), dataRoutes, both, 401, "unauthorized"},
		"anonymous grant": {open.As(""), dataRoutes, both, 401, "unauthorized"},
		"empty grant":     {as(grant.Grant{}), dataRoutes, both, 403, "forbidden"},
		"too narrow":      {as(granting("/a/**", "/ab")), dataRoutes, both, 403, "forbidden"},
		"may only read":   {as(grant.Grant{Subscribe: subject.Set{"/**"}}), writeRoutes, both[1:], 403, "forbidden"},
		"may only write":  {as(grant.Grant{Publish: subject.Set{"/**"}}), readRoutes, both[:1], 403, "forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			c.api.T = t
			wantRoutesRefuse(t, c.api, c.routes, c.status, c.code)
			s := c.api.Dial()
			for _, frame := range c.frames {
				s.Send(frame)
				wantFailure(t, s.Next(), c.code, `"/a"`)
			}
			s.Send(obj{"op": "ping"})
			s.Expect("pong")
		})
	}
	closed.wantNothingStored()
	open.wantNothingStored()
}

func TestBadTokenNeverFallsBackToAnonymousOrReachesTheLog(t *testing.T) {
	n := startNode(t, withAnonymous("/**"))
	nobody := n.As("")
	connectAndPublish := func(connect obj) *testkit.Socket {
		s := nobody.Dial()
		s.Send(connect)
		_ = s.TrySend(obj{"op": "publish", "subject": "/a", "data": 1})
		return s
	}
	for _, c := range []struct {
		token, code string
		close       int
	}{
		{"not-a-jwt", "unauthorized", 4003},
		{forgedToken(t), "unauthorized", 4003},
		{token(t, "alice", granting("/**"), -time.Second), "token_expired", 4001},
	} {
		wantRoutesRefuse(t, n.As(c.token), append([]string{"GET /v1/ws"}, dataRoutes...), 401, c.code)
		wantRoutesRefuse(t, nobody, []string{"GET /v1/sse/a?token=" + c.token}, 401, c.code)
		wantClose(t, connectAndPublish(obj{"op": "connect", "token": c.token}), c.close, c.code)
		if strings.Contains(n.log.String(), c.token) {
			t.Errorf("a token is in the log:\n%s", n.log.String())
		}
	}
	for _, header := range []string{"Bearer", "Bearer: " + n.Token, "Bearer\t" + n.Token, "Basic YTpi, Bearer x", n.Token} {
		wantRoutesRefuse(t, nobody, dataRoutes, 401, "unauthorized", "Authorization", header)
	}
	wantClose(t, connectAndPublish(obj{"op": "connect", "token": obj{"jwt": n.Token}}), 4000, "bad_request")
	wantClose(t, connectAndPublish(obj{"op": "connect", "jwt": n.Token}), 4000, "bad_request")
	n.wantNothingStored()
	nobody.Publish("/a", 1)
}

func TestTokenInTheQueryServesOnlyEventStreams(t *testing.T) {
	n := startNode(t, withAnonymous("/public"))
	nobody := n.As("")
	openEvents(nobody, "/v1/sse/a?token="+n.Token).until("synced")
	for _, route := range append([]string{"GET /v1/ws", "GET /v1/snapshot/a", "GET /v1/history/a"}, writeRoutes...) {
		method, path, _ := strings.Cut(route, " ")
		answer := nobody.Do(method, path+"?token="+n.Token, "1")
		if wantRefusal(t, answer, 400, "bad_request", "Authorization"); strings.Contains(answer.Raw+n.log.String(), n.Token) {
			t.Errorf("%s repeats or logs the token", route)
		}
	}
}

func TestLargeTokenWorksBesideLargeCookies(t *testing.T) {
	n := startNode(t)
	large := token(t, strings.Repeat("u", 12<<10), granting("/a"), time.Hour)
	cookies := "other=" + strings.Repeat("c", 12<<10)
	n.As(large).OK(http.MethodPost, "/v1/publish/a", "1", "Cookie", cookies)
	openEvents(n.As(""), "/v1/sse/a?token="+large, "Cookie", cookies).until("synced")
	s := n.As("").Dial()
	s.Send(obj{"op": "connect", "token": large})
	s.Expect("connected")
}

func TestRequestIsNeverNarrowedToTheGrant(t *testing.T) {
	n := startNode(t)
	alice := n.As(token(t, "alice", granting("/a/*", "/*/b"), time.Hour))
	s := alice.Dial()
	for _, patterns := range [][]string{{"/a/x", "/c"}, {"/a/**"}, {"/*/*"}, {"/$sys/b"}} {
		s.Send(obj{"op": "subscribe", "id": 1, "subjects": patterns})
		wantFailure(t, s.Next(), "forbidden", patterns[len(patterns)-1])
	}
	refused := alice.Do(http.MethodPost, "/v1/publish", []obj{{"subject": "/a/x", "data": 1}, {"subject": "/c", "data": 1}})
	wantRefusal(t, refused, 403, "forbidden", "/c")
	wantIndex(t, refused.Error, 1)
	wantRefusal(t, n.Do(http.MethodDelete, "/v1/snapshot/$sys/b", nil), 403, "forbidden", "belongs to the server")
	n.wantNothingStored()
}

func TestConnectSettlesWhoTheCallerIs(t *testing.T) {
	n := startNode(t)
	s := n.As("").Dial()
	s.Send(obj{"op": "connect"})
	wantClose(t, s, 4003, "unauthorized")

	s = n.As("").Dial()
	s.Send(`{"op":"publish","subject":"/a","data":"` + strings.Repeat("x", 64<<10) + `"}`)
	wantFailure(t, s.Next(), "too_large", "until a token is given")

	for user, connect := range map[string]obj{
		"root":  {"op": "connect"},
		"alice": {"op": "connect", "token": token(t, "alice", grant.Grant{}, time.Hour)},
	} {
		s = n.Dial()
		s.Send(connect)
		connected := s.Expect("connected").Raw
		for _, want := range []string{
			`"user":"` + user + `"`, `"connection":"`, `"node":"`, `"time":`, `"delivery":"guaranteed"`, `"heartbeat_ms":25000`, `"expires_in_ms":3`,
			`"limits":{"message_bytes":524288,"batch_bytes":4194304,"batch_messages":10000,"subscriptions":1000}`,
		} {
			if !strings.Contains(connected, want) {
				t.Errorf("%s lacks %s", connected, want)
			}
		}
		s.Send(connect)
		wantClose(t, s, 4000, "bad_request")
	}
}

func TestExpiryEndsLiveConnectionsUnlessTheyRefresh(t *testing.T) {
	t.Parallel()
	n := startNode(t, withAnonymous("/**"))
	brief := n.As(token(t, "alice", granting("/a"), 2*time.Second))
	expiring, refreshing, events := brief.Dial(), brief.Dial(), openEvents(brief, "/v1/sse/a")
	refreshing.Send(obj{"op": "refresh", "token": token(t, "alice", granting("/a"), time.Hour)})
	refreshing.Expect("refreshed")
	refreshing.Subscribe("/a", nil)
	expiring.Subscribe("/a", nil)
	events.until("synced")

	wantClose(t, expiring, 4001, "token_expired")
	wantFailure(t, events.next(), "token_expired", "new token")
	events.wantEnd()
	n.Publish("/a", 1)
	testkit.WantOutline(t, refreshing.Until("message"), "update /a 1")
}

func TestRefreshEndsTheSubscriptionsThatItNoLongerGrants(t *testing.T) {
	n := startNode(t)
	s := n.As(token(t, "alice", granting("/a", "/b"), time.Hour)).Dial()
	s.Subscribe("/a", nil)
	s.Subscribe("/b", obj{"id": 2})
	s.Send(obj{"op": "refresh", "token": token(t, "alice", granting("/b", "/c"), time.Hour)})
	s.Expect("refreshed")
	if f := s.Next(); f.Code != "forbidden" || f.ID != 1 {
		t.Fatalf("got %s, want the end of subscription 1", f)
	}
	s.Send(obj{"op": "publish", "subject": "/a", "data": 0})
	wantFailure(t, s.Next(), "forbidden", "/a")

	n.Publish("/a", 1)
	n.Publish("/b", 2)
	testkit.WantOutline(t, s.Until("message"), "update /b 2")
	testkit.WantOutline(t, s.Subscribe("/c", nil), "subscribed", "synced full")
}

func TestRefusedRefreshClosesTheConnection(t *testing.T) {
	n := startNode(t, withAnonymous("/**"))
	for _, c := range []struct {
		from, to, code string
		close          int
	}{
		{n.Token, token(t, "bob", granting("/**"), time.Hour), "unauthorized", 4003},
		{n.Token, forgedToken(t), "unauthorized", 4003},
		{n.Token, "", "unauthorized", 4003},
		{n.Token, token(t, "root", granting("/**"), -time.Second), "token_expired", 4001},
		{"", n.Token, "unauthorized", 4003},
	} {
		s := n.As(c.from).Dial()
		s.Send(obj{"op": "refresh", "token": c.to})
		wantClose(t, s, c.close, c.code)
	}
}
