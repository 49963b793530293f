package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

type listedConnection struct {
	Connection, Transport, User, Address string
	TokenID                              string `json:"token_id"`
	Subscriptions                        int
}

func (n *node) connections(query string) []listedConnection {
	n.t.Helper()
	var page struct{ Connections []listedConnection }
	if err := json.Unmarshal([]byte(n.Get("/v1/admin/connections?"+query).Raw), &page); err != nil {
		n.t.Fatal(err)
	}
	return page.Connections
}

func (n *node) user(name string) testkit.API {
	return n.As(token(n.t, name, grant.Grant{Subscribe: subject.Set{"/**"}, Publish: subject.Set{"/**"}}, time.Hour))
}

// visitor returns a socket that is known to be in the registry.
func visitor(api testkit.API) *testkit.Socket {
	api.T.Helper()
	s := api.Dial()
	s.Subscribe("/a", obj{"snapshot": "none"})
	return s
}

// listen opens an event stream, and returns a function that reads it to its end.
func listen(api testkit.API, headers ...string) (rest func() string) {
	t := api.T
	t.Helper()
	request, _ := http.NewRequest(http.MethodGet, api.URL+"/v1/sse/a?token="+api.Token, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := testkit.HTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return func() string {
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
}

func TestRevocationClosesJustThoseConnectionsAndSurvivesPowerLoss(t *testing.T) {
	n := startNodeOn(t, vfs.NewCrashableMem())
	alice, laptop, phone := n.user("alice"), n.user("bob"), n.user("bob")
	ofAlice, stream, ofLaptop, ofPhone := visitor(alice), listen(alice), visitor(laptop), visitor(phone)

	n.OK(http.MethodPost, "/v1/admin/revocations", obj{"token_id": n.connections("user=bob")[0].TokenID})
	n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "alice"})
	for _, s := range []*testkit.Socket{ofAlice, ofLaptop} {
		if code, frames := s.Closed(); code != 4001 || !strings.Contains(frames[0].Message, "revoked") {
			t.Errorf("closed with %d after %v", code, frames)
		}
	}
	if text := stream(); !strings.Contains(text, "revoked") {
		t.Errorf("the stream ended with %s", text)
	}
	n.Publish("/a", 1)
	ofPhone.Expect("message")
	ofPhone.Send(obj{"op": "refresh", "token": laptop.Token})
	if code, _ := ofPhone.Closed(); code != 4001 {
		t.Errorf("a refresh to the revoked token closed with %d", code)
	}

	n.disk = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	n.restart()
	if got := fmt.Sprint(n.reads(alice.Token, "/a"), n.reads(laptop.Token, "/a"), n.reads(phone.Token, "/a")); got != "401 401 200" {
		t.Errorf("after the restart: %s", got)
	}
	testkit.Eventually(t, "alice's next token works", func() bool { return n.reads(n.user("alice").Token, "/a") == 200 })
	if listed := n.Get("/v1/admin/revocations").Raw; strings.Count(listed, "expires_at") != 2 {
		t.Errorf("the list is %s", listed)
	}
	for _, body := range []string{`{}`, `{"user":"a","token_id":"b"}`, `{"user":"a","expires_at":1}`} {
		wantRefusal(t, n.Do(http.MethodPost, "/v1/admin/revocations", body), 400, "bad_request", "give")
	}
}

func TestAdminListsAndClosesConnections(t *testing.T) {
	n := startNode(t)
	first := visitor(n.user("alice"))
	listen(n.user("bob"), "X-Forwarded-For", "203.0.113.7")
	all := n.connections("")
	if got := fmt.Sprintf("%s %s %s %d, %s %s", all[0].Transport, all[0].User, all[0].Address, all[0].Subscriptions, all[1].Transport, all[1].Address); got != "websocket alice 127.0.0.1 1, sse 127.0.0.1" {
		t.Errorf("the list is %s", got)
	}
	if next := n.Get("/v1/admin/connections?limit=1").NextPage; n.connections("page=" + url.QueryEscape(next))[0].User != "bob" {
		t.Errorf("the page after %q does not start with bob", next)
	}
	n.OK(http.MethodDelete, "/v1/admin/connections/"+all[0].Connection, nil)
	if code, _ := first.Closed(); code != 1012 {
		t.Errorf("closed with %d", code)
	}
	wantRefusal(t, n.Do(http.MethodDelete, "/v1/admin/connections/elsewhere-2", nil), 404, "not_found", "node")
}

func TestOnlyATrustedProxyNamesTheClientAndTheHost(t *testing.T) {
	n := startNode(t)
	forwarded := []string{"Origin", "https://push.example.com", "X-Forwarded-Host", "push.example.com"}
	wantRefusal(t, n.Do(http.MethodGet, "/v1/snapshot/a", nil, forwarded...), 403, "forbidden", "allowed_origins")

	n.config.TrustedProxies = []string{"127.0.0.1", "10.0.0.0/8"}
	n.restart()
	listen(n.API, append(forwarded, "X-Forwarded-For", "198.51.100.1, 203.0.113.7, 10.1.2.3")...)
	if got := n.connections(""); len(got) != 1 || got[0].Address != "203.0.113.7" {
		t.Errorf("the list is %+v", got)
	}
}

func TestPresenceCountsAUsersConnectionsAndEndsWithTheirNode(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewCrashableMem(), func(c *config.Config) { c.Presence = true })
	watcher := n.Dial()
	watcher.Subscribe("/$presence/van", nil)
	want := func(line string) {
		t.Helper()
		testkit.WantOutline(t, []testkit.Frame{watcher.Next()}, "update /$presence/van "+line)
	}
	van := n.user("van")
	first := visitor(van)
	want(`{"user":"van","connections":1}`)
	second := n.As("").Dial()
	second.Send(obj{"op": "connect", "token": van.Token})
	want(`{"user":"van","connections":2}`)
	first.Cut()
	want(`{"user":"van","connections":1}`)
	second.Cut()
	want("deleted")
	watcher.Cut()

	const crowd = 300 // more than one entry takes
	for i := range crowd {
		visitor(n.user(fmt.Sprint("user/", i)))
	}
	testkit.Eventually(t, "all are present", func() bool { return len(n.Snapshots("/$presence/*")) == crowd })
	n.disk, n.config.Presence = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{}), false
	n.restart()
	visitor(n.user("van"))
	testkit.Eventually(t, "none is present", func() bool { return len(n.Snapshots("/$presence/*")) == 0 })
}
