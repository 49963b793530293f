package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func (n *node) callers() []wire.Caller {
	n.t.Helper()
	var answer wire.Callers
	if err := json.Unmarshal([]byte(n.Get("/v1/admin/callers").Raw), &answer); err != nil {
		n.t.Fatal(err)
	}
	return answer.Callers
}

func (n *node) caller(name string) (found wire.Caller) {
	for _, c := range n.callers() {
		if c.Name == name {
			found = c
		}
	}
	return found
}

func TestUnfinishedUploadsGiveWayToAnotherUser(t *testing.T) {
	const batch = 256 << 10
	n := startNode(t, withLimits(func(l *config.Limits) { l.MessageBytes, l.BatchBytes, l.InboundBytes = batch, batch, 5*batch/2 }))
	head := fmt.Sprintf("POST /v1/publish/a HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", n.user("greedy").Token, batch)
	begun := head + strings.Repeat("1", batch*3/4)
	oldest := n.begin(begun)
	testkit.Eventually(t, "one holds its bytes", func() bool { return n.caller("greedy").InboundBytes > batch })
	n.begin(begun)
	testkit.Eventually(t, "both do", func() bool { return n.caller("greedy").InboundBytes > 2*batch })

	n.user("other").Publish("/b", strings.Repeat("x", batch*7/8))
	answer, _ := io.ReadAll(oldest)
	if text := string(answer); !strings.Contains(text, "limits.inbound_bytes") || !strings.Contains(text, "Retry-After: 1") {
		t.Errorf("the oldest upload got %q", text)
	}
}

func TestUnreadAnswersHoldBackOnlyTheirOwnUser(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.OutboundBytes = 64 * config.MiB }))
	for i := range 8 {
		n.Publish(fmt.Sprint("/a/", i), strings.Repeat("x", 500<<10))
	}
	greedy := n.user("greedy")
	for range 5 {
		n.begin("GET /v1/history/a/* HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer " + greedy.Token + "\r\n\r\n")
	}
	testkit.Eventually(t, "they wait", func() bool { return n.caller("greedy").OutboundBytes >= 16<<20 })
	wantRefusal(t, greedy.Do(http.MethodGet, "/v1/snapshot/a/0", nil), 429, "rate_limited", "limits.outbound_bytes")
	if got := len(n.user("other").Snapshots("/a/0")); got != 1 {
		t.Errorf("another user got %d snapshots", got)
	}
	if heaviest := n.callers()[0]; heaviest.Name != "greedy" || heaviest.Share < 0.25 || heaviest.RefusalRate == 0 || heaviest.ReadRate == 0 {
		t.Errorf("the heaviest is %+v", heaviest)
	}
}

func TestSubscriptionsMemoryIsTakenBackForAnotherUser(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.SubscriptionBytes = 64 * config.KiB }))
	subscribe := func(s *testkit.Socket, id int) testkit.Frame {
		s.Send(obj{"op": "subscribe", "id": id, "subject": fmt.Sprint("/s/", id)})
		f := s.Next()
		if f.Op == "subscribed" {
			s.Expect("synced")
		}
		return f
	}
	greedy, id := n.user("greedy").Dial(), 1
	for subscribe(greedy, id).Op == "subscribed" {
		id++
	}
	if f := subscribe(greedy, id); f.Code != "overloaded" || !strings.Contains(f.Message, "limits.subscription_bytes") {
		t.Fatalf("after %d, got %s", id, f)
	}
	n.awaitShortage("limits.subscription_bytes")
	other := n.user("other").Dial()
	for id := range 20 {
		if f := subscribe(other, id+1); f.Op != "subscribed" {
			t.Fatalf("got %s", f)
		}
	}
	wantTurnedAway(t, greedy, "limits.subscription_bytes")
	other.Cut()
	testkit.Eventually(t, "all is given back", func() bool {
		return !slices.ContainsFunc(n.callers(), func(c wire.Caller) bool { return c.SubscriptionBytes != 0 })
	})
}

func TestSubjectsAndKeysKeepAReserveForOtherUsers(t *testing.T) {
	cases := map[string]struct {
		tweak func(*config.Config)
		path  func(i int) string
	}{
		"limits.snapshot_bytes": {
			withLimits(func(l *config.Limits) { l.SnapshotBytes = 64 * config.KiB }),
			func(i int) string { return fmt.Sprint("/v1/publish/s/", i) },
		},
		"history.idempotency_bytes": {
			func(c *config.Config) { c.History.IdempotencyBytes = 100 * 100 },
			func(i int) string { return fmt.Sprint("/v1/publish/s?idempotency_key=", i) },
		},
	}
	for setting, c := range cases {
		n, i := startNode(t, c.tweak), 0
		fill := func(user string) (taken int) {
			for api := n.user(user); taken < 1000; taken++ {
				i++
				if answer := api.Do(http.MethodPost, c.path(i), 1); answer.Status != http.StatusOK {
					wantRefusal(t, answer, 503, "storage_full", setting)
					break
				}
			}
			return taken
		}
		if greedy, other, again := fill("greedy"), fill("other"), fill("greedy"); greedy < 100 || other < greedy/25 || other > greedy/8 || again != 0 {
			t.Errorf("%s: the first user got %d, the second %d, and the first then %d", setting, greedy, other, again)
		}
		n.user("greedy").OK(http.MethodPost, c.path(1), 1) // which needs no room
	}
}

func TestCallersWithoutATokenAreChargedByTheAddressThatATrustedProxyGives(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.UnauthenticatedConnections = 3 }), func(c *config.Config) {
		c.TrustedProxies = []string{"127.0.0.1"}
	})
	dial := func(address string) *testkit.Socket {
		s, _ := n.dialWith("/v1/ws", "X-Forwarded-For", address)
		s.Send(obj{"op": "ping"})
		s.Expect("pong")
		return s
	}
	oldest := dial("192.0.2.1")
	dial("192.0.2.1")
	dial("192.0.2.1")
	if c := n.caller("192.0.2.1"); c.Connections != 3 || c.Kind.String() != "address" {
		t.Errorf("got %+v", c)
	}
	other := dial("192.0.2.2")
	other.Send(obj{"op": "connect", "token": n.Token})
	other.Expect("connected")
	wantTurnedAway(t, oldest, "limits.unauthenticated_connections")
}

func TestRateSaysHowLongToWait(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.PublishRate = 1 }))
	n.Batch(slices.Repeat([]obj{{"subject": "/a", "data": 1}}, 1000)...)
	answer := n.Do(http.MethodPost, "/v1/publish/a", 1)
	if wait := answer.Header.Get("Retry-After"); len(wait) < 3 || !strings.Contains(answer.Raw, `"retry_after_ms":`) {
		t.Errorf("Retry-After is %q in %s", wait, answer.Raw)
	}
}

func TestGrowingSnapshotsLeaveTheReserveAlone(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.SnapshotBytes = 256 * config.KiB }))
	greedy, other := n.user("greedy"), n.user("other")
	for i := range 100 {
		greedy.Publish(fmt.Sprint("/g/", i), 1)
	}
	other.Publish("/o/old", 1)
	grown := 0
	for greedy.Do(http.MethodPost, fmt.Sprint("/v1/publish/g/", grown), strings.Repeat("1", 4000)).Status == http.StatusOK {
		grown++
	}
	if grown < 60 || grown > 75 {
		t.Errorf("%d snapshots have grown", grown)
	}
	other.Publish("/o/old", 12)
	other.Publish("/o/new", 1)
}
