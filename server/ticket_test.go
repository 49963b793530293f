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

// getTicket returns the path of a stream of /a, and the cookie that was set, if one was.
func getTicket(api testkit.API, headers ...string) (path string, cookie *http.Cookie) {
	api.T.Helper()
	answer := api.Do(http.MethodPost, "/v1/sse/ticket", nil, headers...)
	var body struct{ Ticket string }
	if err := json.Unmarshal([]byte(answer.Raw), &body); err != nil || body.Ticket == "" {
		api.T.Fatalf("got %d %s", answer.Status, answer.Frame)
	}
	cookie, _ = http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
	return "/v1/sse/a?ticket=" + body.Ticket, cookie
}

func asSent(cookie *http.Cookie) string {
	return cookie.Name + "=" + cookie.Value
}

func TestURLOfAnEventStreamIsOfNoUseWithoutItsCookie(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.AllowedOrigins = []string{"https://a.example", "https://b.example"} })
	alice, nobody := n.user("alice"), n.As("")
	path, cookie := getTicket(alice, "Origin", "https://a.example")
	for part := range strings.SplitSeq(alice.Token, ".") {
		if strings.Contains(path+cookie.String(), part) {
			t.Errorf("%s or %s holds part of the token", path, cookie)
		}
	}
	stream := openEvents(nobody, path, "Cookie", asSent(cookie), "Origin", "https://a.example")
	if stream.until("synced"); stream.header.Get("Access-Control-Allow-Credentials") != "true" {
		t.Error("a page on another origin cannot read the stream")
	}

	_, ticket, _ := strings.Cut(path, "ticket=")
	_, strangers := getTicket(n.user("bob"))
	for _, c := range []struct{ path, cookie, origin, words string }{
		{path, "", "", "without its cookie"},
		{path, asSent(strangers), "", "without its cookie"},
		{path, cookie.Name + "=" + strangers.Value, "", "does not fit"},
		{path[:len(path)-4], asSent(cookie), "", "does not fit"},
		{path, asSent(cookie), "https://b.example", "another origin"},
		{"/v1/sse/a", asSent(cookie), "", "without a token"},
		{"/v1/sse/a?token=" + ticket, asSent(cookie), "", "not a JWT"},
		{"/v1/history/a?ticket=" + ticket, asSent(cookie), "", "without a token"},
	} {
		wantRefusal(t, nobody.Do(http.MethodGet, c.path, nil, "Cookie", c.cookie, "Origin", c.origin), 401, "unauthorized", c.words)
	}
}

func TestTicketWorksOnAnyNodeForJustWhatItsTokenAllows(t *testing.T) {
	n, other := startNode(t), startNode(t)
	path, cookie := getTicket(n.user("alice"))
	stream := openEvents(other.As(""), path, "Cookie", asSent(cookie))
	stream.until("synced")
	openEvents(n.API, "/v1/sse/ticket").until("synced") // still a subject like any other

	narrow, second := getTicket(n.As(token(t, "bob", grant.Grant{}, time.Hour)), "Cookie", "app=1; "+asSent(cookie))
	if second != nil {
		t.Errorf("a second ticket set the cookie %s", second)
	}
	wantRefusal(t, n.As("").Do(http.MethodGet, narrow, nil, "Cookie", asSent(cookie)), 403, "forbidden", "subscribe")

	other.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "alice"})
	stream.until("error")
	wantRefusal(t, other.As("").Do(http.MethodGet, path, nil, "Cookie", asSent(cookie)), 401, "token_expired", "revoked")
}

func TestTicketCookieIsAsNarrowAsThePageAllows(t *testing.T) {
	n := startNode(t)
	for want, headers := range map[string][]string{
		"HttpOnly; SameSite=Strict":                    nil,
		"HttpOnly; Secure; SameSite=Strict":            {"X-Forwarded-Proto", "https"},
		"HttpOnly; Secure; SameSite=None; Partitioned": {"Sec-Fetch-Site", "cross-site"},
	} {
		if _, cookie := getTicket(n.API, headers...); cookie.String() != asSent(cookie)+"; "+want {
			t.Errorf("%v got %s", headers, cookie)
		}
	}
}
