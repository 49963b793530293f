package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/admin"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// awaitLines waits until look returns the wanted lines, in any order.
func (n *node) awaitLines(look func() []string, want ...string) {
	n.t.Helper()
	slices.Sort(want)
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(2 * time.Millisecond) {
		got := slices.Sorted(slices.Values(look()))
		if slices.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			n.t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func words(parts ...any) string {
	return strings.Join(strings.Fields(fmt.Sprintln(parts...)), " ")
}

func (n *node) awaitEvents(user string, want ...string) {
	n.t.Helper()
	n.awaitLines(func() (lines []string) {
		for _, e := range admin.User(n.API, user).Events {
			line := words(e.Transport, e.Kind, e.Action, strings.Join(e.Subjects, " "), e.Consumer, e.Code)
			lines = append(lines, slices.Repeat([]string{line}, int(e.Count))...)
		}
		return lines
	}, want...)
}

func (n *node) awaitStandings(user string, want ...string) {
	n.t.Helper()
	n.awaitLines(func() (lines []string) {
		for _, c := range admin.User(n.API, user).Connections {
			for _, s := range c.Subscriptions {
				lines = append(lines, words(c.Transport, s.Kind, s.Subjects, s.Consumer, s.State, s.Lag, s.InFlight))
			}
		}
		return lines
	}, want...)
}

var onlyA = grant.Grant{Subscribe: subject.Set{"/a"}, Publish: subject.Set{"/a"}, Consume: []string{"c"}}

func mqttSubscribe(c *testkit.MQTT, filter string, qos uint8) {
	c.Send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: filter, QoS: qos}}})
	testkit.NextMQTT[*packet.Suback](c)
}

func TestUserShowsConnectionsOfEveryListenerWithTheirLag(t *testing.T) {
	n := startNode(t, withMQTT)
	n.Define("c", "/jobs", nil)
	before := time.Now().Add(time.Hour - time.Second)
	alice := n.As(token(t, "alice", onlyA, time.Hour))
	visitor(n.user("bob"))
	visitor(alice).Send(obj{"op": "subscribe", "id": 9, "subject": "/a", "limit": 5, "order_by": []string{"x"}})
	alice.Worker("c", obj{"max_in_flight": 2})
	listen(alice)
	follow(t, alice.GRPC(), "/a")
	van := n.connectMQTT(packet.V5, packet.Connect{ClientID: "van", Password: []byte(alice.Token), Properties: packet.Properties{ReceiveMaximum: 1}})
	mqttSubscribe(van, "a", 1)
	n.Batch(append(counting("/jobs", 5), counting("/a", 4)...)...)

	n.awaitStandings("alice", "websocket subscription [/a] live 0 0", "websocket window [/a] live 0 0", "websocket worker [/jobs] c full 3 2",
		"sse subscription [/a] live 0 0", "grpc subscription [/a] live 0 0", "mqtt subscription [/a] mqtt/alice/van live 3 1")
	u := admin.User(n.API, "alice")
	newest := u.Connections[0]
	if got := words(u.ConnectionCount, u.Revoked, len(u.Events), newest.ClientID, newest.Grants.Subscribe, newest.Grants.Consume, newest.Subscriptions[0].Filter); got != "5 false 0 van [/a] [c] a" {
		t.Errorf("the answer has %s", got)
	}
	if expires := time.UnixMilli(newest.ExpiresAt); expires.Before(before) || expires.After(time.Now().Add(time.Hour+time.Second)) {
		t.Errorf("the token expires at %v", expires)
	}

	if got := n.OK(http.MethodDelete, "/v1/admin/connections?user=alice", nil).Raw; !strings.Contains(got, `{"disconnected":5,"unanswered":[]}`) {
		t.Errorf("the answer is %s", got)
	}
	n.awaitEvents("alice", "websocket disconnection unavailable", "websocket disconnection unavailable",
		"sse disconnection unavailable", "grpc disconnection unavailable", "mqtt disconnection unavailable")
	n.awaitEvents("bob")
	wantRefusal(t, n.Do(http.MethodDelete, "/v1/admin/connections?user=", nil), 400, "bad_request", "no user")
}

func TestUserShowsRefusalsOfEveryListenerUntilTheyAreErased(t *testing.T) {
	n := startNode(t, withMQTT)
	alice := n.As(token(t, "alice", onlyA, time.Hour))
	s := alice.Dial()
	for _, frame := range []obj{
		{"op": "subscribe", "id": 1, "subject": "/x/1"},
		{"op": "publish", "messages": []obj{{"subject": "/a", "data": "SECRET"}, {"subject": "/x/2", "data": "SECRET"}}},
		{"op": "publish", "subject": "/a", "data": "SECRET", "if_seq": 77},
		{"op": "publish", "subject": "/a", "data": 1, "qos": "SECRET"},
		{"op": "consume", "id": 2, "consumer": "d"},
	} {
		s.Send(frame)
		s.Expect("error")
	}
	alice.Do(http.MethodPost, "/v1/publish", `[{"subject":"/a","data":1},{"subject":"/x/3","data":"SECRET"}]`)
	alice.Do(http.MethodGet, "/v1/history/x/4", nil)
	alice.Do(http.MethodGet, "/v1/admin/users/alice", nil)
	n.As("").Do(http.MethodGet, "/v1/sse/x/5?token="+alice.Token, nil)
	_, _ = alice.GRPC().Publish(t.Context(), batch(draft("/x/6", `"SECRET"`)))
	events := testkit.Must(alice.GRPC().Subscribe(t.Context(), &pb.SubscribeRequest{Subjects: []string{"/x/7"}}))
	events.Receive()
	_ = events.Close()
	van := n.connectMQTT(packet.V311, *loginWith(alice.Token))
	mqttSubscribe(van, "x/8", 0)
	van.Send(&packet.Publish{Topic: "x/9", Payload: []byte("SECRET")})
	van.ExpectClosed()

	kept := []string{"websocket refusal publish /a conflict", "websocket refusal publish bad_request", "websocket refusal consume d forbidden", "http refusal request forbidden"}
	n.awaitEvents("alice", slices.Concat(kept, []string{
		"websocket refusal subscribe /x/1 forbidden", "websocket refusal publish /x/2 forbidden", "http refusal publish /x/3 forbidden",
		"http refusal read /x/4 forbidden", "sse refusal subscribe /x/5 forbidden", "grpc refusal publish /x/6 forbidden",
		"grpc refusal subscribe /x/7 forbidden", "mqtt refusal subscribe /x/8 forbidden", "mqtt refusal publish /x/9 forbidden", "mqtt disconnection forbidden",
	})...)
	if text := n.Get("/v1/admin/users/alice").Raw; strings.Contains(text, "SECRET") || strings.Contains(text, alice.Token[len(alice.Token)-20:]) {
		t.Errorf("the answer gives too much away: %s", text)
	}
	n.Erase("/x/*")
	if text := n.Get("/v1/admin/users/alice").Raw; strings.Contains(text, "/x/") {
		t.Errorf("the answer has what was erased: %s", text)
	}
	n.awaitEvents("alice", kept...)
}

func TestRefusedTokenCountsForItsUserOnlyIfItIsWellSigned(t *testing.T) {
	n := startNode(t, withMQTT)
	tokens := map[string]string{
		"late":   token(t, "late", onlyA, -time.Second),
		"gone":   token(t, "gone", onlyA, time.Hour),
		"typo":   userToken("typo", obj{"permissions": obj{"subscibe": []string{"/a"}}}),
		"forged": testkit.Must(auth.Sign(config.Auth{}, []byte(testSecret+"?"), "forged", onlyA, -time.Second)),
	}
	n.OK(http.MethodPost, revocationsPath, obj{"user": "gone"})
	for _, text := range tokens {
		n.connectWith("/v1/ws", text)
		n.As(text).Do(http.MethodGet, "/v1/snapshot/a", nil)
		_, _ = n.As(text).GRPC().Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: []string{"/a"}})
		c := n.dialMQTT(packet.V5)
		c.Send(&packet.Connect{Version: packet.V5, CleanStart: true, Password: []byte(text)})
		testkit.NextMQTT[*packet.Connack](c)
		c.Cut()
	}
	for user, code := range map[string]string{"late": "token_expired", "gone": "token_expired", "typo": "unauthorized"} {
		n.awaitEvents(user, "websocket refusal connect "+code, "http refusal read /a "+code, "grpc refusal read "+code, "mqtt refusal connect "+code)
	}
	n.awaitEvents("forged")
	if gone := admin.User(n.API, "gone"); !gone.Revoked || gone.Revocation.User != "gone" || admin.User(n.API, "late").Revoked {
		t.Errorf("the revoked user is %+v", gone)
	}
}

func TestUserShowsHowClientsLeft(t *testing.T) {
	n := startNode(t, withMQTT)
	alice := n.user("alice")
	visitor(alice).Cut()
	n.connectMQTT(packet.V5, *loginWith(alice.Token)).Disconnect()
	n.connectMQTT(packet.V5, *loginWith(alice.Token)).Cut()
	_ = follow(t, alice.GRPC(), "/b").Close()
	n.awaitEvents("alice", "websocket disconnection lost", "mqtt disconnection closed", "mqtt disconnection lost", "grpc disconnection closed")
}

func TestUserShowsSubscriptionsThatWaitForTheirRightOrHaveLostIt(t *testing.T) {
	n := startAsking(t)
	n.backEnd.Set(true, "alice subscribe /room")
	s := n.As(userToken("alice", obj{"permissions": obj{"subscribe": []string{"/a"}}})).Dial()
	s.Subscribe("/room", nil)
	s.Subscribe("/a", obj{"id": 2})
	answer := make(chan struct{})
	n.backEnd.Instead(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, `{"allow":false}`)
	})
	n.OK(http.MethodPost, "/v1/admin/recheck", obj{"user": "alice"})
	n.Batch(counting("/room", 3)...)
	n.awaitStandings("alice", "websocket subscription [/room] held 3 0", "websocket subscription [/a] live 0 0")

	close(answer)
	n.awaitEvents("alice", "websocket refusal subscribe /room forbidden")
	n.awaitStandings("alice", "websocket subscription [/a] live 0 0")
}

func TestUserNameMayBeAnyText(t *testing.T) {
	n := startNode(t)
	for _, name := range []string{"https://idp.example//u/1/", "/", " a b+c ", "100%", "%2F", "<b>&\"é?#", ".."} {
		visitor(n.user(name))
		byQuery := n.Get("/v1/admin/users?user=" + url.QueryEscape(name)).Raw
		if u := admin.User(n.API, name); u.User != name || u.ConnectionCount != 1 || !strings.Contains(byQuery, `"connection_count":1`) {
			t.Errorf("%q is %+v, and by the query %s", name, u, byQuery)
		}
	}
	if got := n.Get("/v1/admin/users/https://idp.example//u/1/").Raw; !strings.Contains(got, `"connection_count":1`) {
		t.Errorf("with plain slashes: %s", got)
	}
	for _, path := range []string{"", "/", "/%FF", "/a?user=b"} {
		wantRefusal(t, n.Do(http.MethodGet, "/v1/admin/users"+path, nil), 400, "bad_request", "user")
	}
}

func TestUserWithVeryMuchIsCutAndSaysSo(t *testing.T) {
	n := startNode(t)
	var patterns []string
	var wide grant.Grant
	for i := range 101 {
		patterns = append(patterns, fmt.Sprint("/", i))
		wide.Subscribe = append(wide.Subscribe, subject.Pattern(patterns[i]))
		visitor(n.user("alice"))
	}
	s := n.As(token(t, "alice", wide, time.Hour)).Dial()
	for i := range 101 {
		s.Send(obj{"op": "subscribe", "id": i, "subjects": patterns[:11]})
		s.Until("synced")
	}

	u := admin.User(n.API, "alice")
	c := u.Connections[0]
	got := words(u.ConnectionCount, len(u.Connections), u.ConnectionsCut, c.SubscriptionCount, len(c.Subscriptions), c.SubscriptionsCut,
		len(c.Subscriptions[0].Subjects), c.Subscriptions[0].SubjectsCut, len(c.Grants.Subscribe), c.Grants.Cut)
	if got != "102 100 true 101 100 true 10 true 100 true" {
		t.Errorf("the answer has %s", got)
	}
}
