package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/auth"
)

// An askingNode is a node with a back end, and a user whose token grants nothing.
type askingNode struct {
	*node
	backEnd *testkit.BackEnd
	alice   testkit.API
}

func startAsking(t *testing.T, tweaks ...func(*config.Config)) askingNode {
	b := testkit.NewBackEnd(t)
	n := startNode(t, append(tweaks, func(c *config.Config) { c.Auth.AuthorizeURL, c.Auth.AuthorizeTimeout = b.URL, testkit.Patience })...)
	return askingNode{n, b, n.As(userToken("alice", nil))}
}

func userToken(user string, more obj) string {
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, more)
	return testkit.Must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(testSecret)))
}

func (n askingNode) wantAsked(want ...string) {
	n.t.Helper()
	var got []string
	for _, q := range n.backEnd.Take() {
		got = append(got, q.String())
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the back end was asked %q, want %q", got, want)
	}
}

func (n askingNode) wantStatus(status int, answer testkit.Answer) testkit.Answer {
	n.t.Helper()
	if answer.Status != status {
		n.t.Fatalf("got %d %s, want %d", answer.Status, answer.Frame, status)
	}
	return answer
}

func (n askingNode) recheck(what obj) {
	n.t.Helper()
	n.OK(http.MethodPost, "/v1/admin/recheck", what)
}

func TestBackEndDecidesOnEveryWayIn(t *testing.T) {
	n := startAsking(t)
	n.Define("c", "/jobs", nil)
	worker := n.As(token(t, "alice", grant.Grant{Consume: []string{"c"}}, time.Hour)).Worker("c", nil)
	overHTTP := func(method, path, body string) func(string) bool {
		return func(name string) bool {
			answer := n.alice.Do(method, strings.ReplaceAll(path, "NAME", name), strings.ReplaceAll(body, "NAME", name))
			return answer.Status != http.StatusForbidden && n.wantStatus(http.StatusOK, answer).Status != 0
		}
	}
	overSocket := func(frame string) func(string) bool {
		return func(name string) bool {
			s := n.alice.Dial()
			s.Send(strings.ReplaceAll(frame, "NAME", name))
			return s.Next().Code != "forbidden"
		}
	}
	grpc := n.alice.GRPC()
	passes := func(_ any, err error) bool { return err == nil }
	ways := map[string]map[string]func(name string) (allowed bool){
		"subscribe": {
			"snapshot": overHTTP("GET", "/v1/snapshotNAME", ""),
			"query":    overHTTP("GET", "/v1/snapshotNAME?order_by=x", ""),
			"history":  overHTTP("GET", "/v1/historyNAME", ""),
			"socket":   overSocket(`{"op":"subscribe","id":1,"subject":"NAME"}`),
			"window":   overSocket(`{"op":"subscribe","id":1,"subject":"NAME","order_by":["x"],"limit":5}`),
			"sse": func(name string) bool {
				response := testkit.Must(testkit.HTTP.Get(n.URL + "/v1/sse" + name + "?token=" + n.alice.Token)) //nolint:bodyclose // it is, below
				defer response.Body.Close()
				return response.StatusCode == http.StatusOK
			},
			"grpc-snapshot": func(name string) bool {
				return passes(grpc.Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: []string{name}}))
			},
			"grpc-history": func(name string) bool {
				return passes(grpc.History(t.Context(), &pb.HistoryRequest{Subjects: []string{name}}))
			},
			"grpc-subscribe": func(name string) bool {
				events := testkit.Must(grpc.Subscribe(t.Context(), &pb.SubscribeRequest{Subjects: []string{name}}))
				defer events.Close()
				return events.Receive()
			},
			"reply": func(name string) bool {
				n.Batch(obj{"subject": name, "data": 1, "reply_to": "/$inbox/root" + name})
				return overHTTP("POST", "/v1/publish/$inbox/rootNAME", "1")(name)
			},
		},
		"publish": {
			"one":    overHTTP("POST", "/v1/publishNAME", "1"),
			"batch":  overHTTP("POST", "/v1/publish", `[{"subject":"NAME","data":1},{"subject":"NAME","data":2}]`),
			"delete": overHTTP("DELETE", "/v1/snapshotNAME", ""),
			"socket": overSocket(`{"op":"publish","ref":1,"subject":"NAME","data":1}`),
			"report": func(name string) bool {
				return overHTTP("GET", fmt.Sprint("/v1/deliveries/", n.Publish(name, 1)), "")(name)
			},
			"ack": func(name string) bool {
				n.Publish("/jobs", 1)
				receipt := worker.Next().Receipt
				worker.Send(obj{"op": "ack", "ref": 1, "receipt": receipt, "publish": []obj{{"subject": name, "data": 1}}})
				answer := worker.Next()
				worker.Send(obj{"op": "ack", "receipt": receipt})
				return answer.Op == "ok"
			},
			"grpc": func(name string) bool {
				return passes(grpc.Publish(t.Context(), &pb.PublishRequest{Messages: []*pb.Draft{{Subject: name, Data: &pb.Draft_Json{Json: "1"}}}}))
			},
			"grpc-stream": func(name string) bool {
				stream := testkit.Must(grpc.PublishStream(t.Context()))
				defer stream.CloseResponse() //nolint:errcheck // the answer has been read
				defer stream.CloseRequest()  //nolint:errcheck // likewise
				_ = stream.Send(&pb.PublishRequest{Messages: []*pb.Draft{{Subject: name, Data: &pb.Draft_Json{Json: "1"}}}})
				return passes(stream.Receive())
			},
		},
	}
	for action, ways := range ways {
		for way, try := range ways {
			yes, no := "/"+way+"/yes", "/"+way+"/no"
			n.backEnd.Set(true, "alice "+action+" "+yes)
			if !try(yes) || try(no) || !try(yes) || try(no) {
				t.Errorf("%s by %s does not follow the back end", action, way)
			}
			n.wantAsked("alice "+action+" "+yes, "alice "+action+" "+no)
		}
	}
}

func TestBackEndIsAskedOnceAndOnlyForWhatTheTokenLacks(t *testing.T) {
	n := startAsking(t)
	bob := n.As(token(t, "bob", grant.Grant{Subscribe: subject.Set{"/own/**"}, Publish: subject.Set{"/own/**"}}, time.Hour))
	n.backEnd.Set(true, "bob subscribe /a/*", "bob subscribe /b", "bob publish /a", "bob publish /b", "bob publish /c/*")
	s := bob.Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subjects": []string{"/own/x", "/b", "/a/*", "/$inbox/bob/x"}})
	s.Until("synced")
	n.wantAsked("bob subscribe /a/* /b")
	bob.Batch(obj{"subject": "/own/x", "data": 1, "supersedes": []string{"/c/*"}}, obj{"subject": "b", "data": 1}, obj{"subject": "/a", "data": 1})
	n.wantAsked("bob publish /a /b /c/*")

	answer := n.wantStatus(403, bob.Do("POST", "/v1/publish", `[{"subject":"/a","data":1},{"subject":"/x","data":1}]`))
	if answer.Error.Index == nil || *answer.Error.Index != 1 {
		t.Errorf("got %s, want the index 1", answer.Frame)
	}
	answer = n.wantStatus(403, bob.Do("POST", "/v1/publish", `[{"subject":"/y","data":1},{"subject":"/z","data":1}]`))
	if answer.Error.Index != nil {
		t.Errorf("%s blames a message that may be allowed", answer.Frame)
	}
	n.wantAsked("bob publish /x", "bob publish /y /z")
}

func TestBackEndCannotOpenInboxesConsumersOrAdminAndHearsOfNoAnonymousCaller(t *testing.T) {
	n := startAsking(t, func(c *config.Config) { c.Auth.Anonymous.Subscribe = []subject.Pattern{"/public"} })
	n.backEnd.Instead(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"allow":true}`) })
	n.Define("c", "/a", nil)
	for _, request := range []string{
		"GET /v1/history/$inbox/bob/x", "GET /v1/history/$inbox/**", "GET /v1/history/$inbox/*/x", "POST /v1/publish/$inbox/bob/x",
		"POST /v1/publish/$presence/bob", "GET /v1/admin/stats", "GET /v1/consumers/c", "GET /metrics",
	} {
		method, path, _ := strings.Cut(request, " ")
		n.wantStatus(403, n.alice.Do(method, path, "1"))
	}
	s := n.alice.Dial()
	s.Send(obj{"op": "consume", "id": 1, "consumer": "c"})
	testkit.WantOutline(t, []testkit.Frame{s.Next()}, "error forbidden")
	n.wantStatus(401, n.As("").Do("GET", "/v1/snapshot/a", nil))
	n.wantStatus(401, n.As("").Do("POST", "/v1/publish/a", "1"))
	n.wantAsked()
}

func TestQuestionIsSignedAndHasTheLastingClaims(t *testing.T) {
	n := startAsking(t)
	n.As(userToken("bob", obj{"org": "a", "jti": "1", "iat": 1, "nbf": 1})).Do("GET", "/v1/snapshot/a", nil)
	q := n.backEnd.Take()[0]
	if !reflect.DeepEqual(q.Claims, obj{"sub": "bob", "org": "a"}) {
		t.Errorf("the claims are %v", q.Claims)
	}
	secret := testkit.Must(auth.AuthorizeSecret(n.config.Auth, n.config.DataDir))
	key := testkit.Must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")))
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", q.Header.Get("Webhook-Id"), q.Header.Get("Webhook-Timestamp"), q.Body)
	if q.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		t.Errorf("the signature does not verify: %v", q.Header)
	}
	minted := testkit.Must(auth.Sign(config.Auth{}, key, "root", grant.Grant{Admin: true}, time.Hour))
	n.wantStatus(401, n.As(minted).Do("GET", "/v1/admin/stats", nil))

	n.As(userToken("bob", obj{"org": "a", "jti": "2", "iat": 2})).Do("GET", "/v1/snapshot/a", nil)
	n.wantAsked()
	n.As(userToken("bob", obj{"org": "b"})).Do("GET", "/v1/snapshot/a", nil)
	n.wantAsked("bob subscribe /a")
}

func TestOnlyAClearAnswerCounts(t *testing.T) {
	n := startAsking(t)
	for i, c := range []struct {
		status int
		body   string
		want   int
	}{
		{200, `{"allow":true,"why":"a member","ttl_ms":1e30}`, 200},
		{200, `{"allow":false}`, 403},
		{403, `{"allow":false}`, 403},
		{403, `{"allow":true}`, 503},
		{403, `bad signature`, 503},
		{500, `{"allow":true}`, 503},
		{307, `{"allow":true}`, 503},
		{204, ``, 503},
		{200, `{}`, 503},
		{200, `null`, 503},
		{200, `{"allow":"true"}`, 503},
		{200, `{"Allow":true}`, 503},
		{200, `{"allow":false,"allow":true}`, 503},
		{200, `{"allow":true}x`, 503},
		{200, `{"allow":true,"ttl_ms":-1}`, 503},
		{200, `{"allow":true}` + strings.Repeat(" ", 64<<10), 503},
	} {
		n.backEnd.Instead(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", n.backEnd.URL)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		answer := n.alice.Do("GET", fmt.Sprint("/v1/snapshot/", i), nil)
		if answer.Status != c.want || c.want == 503 && (answer.Error.Code != "overloaded" || answer.Header.Get("Retry-After") == "") {
			t.Errorf("%d %.40s gave %d %s", c.status, c.body, answer.Status, answer.Frame)
		}
		n.wantAsked(fmt.Sprint("alice subscribe /", i))
		n.backEnd.Instead(nil) // an answer, so that there is no pause
		n.alice.Do("GET", fmt.Sprint("/v1/snapshot/after/", i), nil)
		n.backEnd.Take()
	}
}

func TestRecheckEndsJustTheSubscriptionsThatLostTheirRight(t *testing.T) {
	n := startAsking(t)
	n.backEnd.Set(true, "alice subscribe /rooms/1/*", "alice subscribe /rooms/2/*", "bob subscribe /rooms/1/*")
	bob := n.As(userToken("bob", nil)).Dial()
	bob.Subscribe("/rooms/1/*", nil)
	s := n.alice.Dial()
	s.Subscribe("/rooms/1/*", nil)
	s.Subscribe("/rooms/1/*", obj{"id": 2, "where": obj{"x": 1}})
	s.Send(obj{"op": "subscribe", "id": 3, "subject": "/rooms/1/*", "order_by": []string{"x"}, "limit": 5})
	s.Until("window")
	s.Subscribe("/rooms/2/*", obj{"id": 4})
	sse := testkit.Must(testkit.HTTP.Get(n.URL + "/v1/sse/rooms/1/*?token=" + n.alice.Token)) //nolint:bodyclose // it is, below
	defer sse.Body.Close()
	events := testkit.Must(n.alice.GRPC().Subscribe(t.Context(), &pb.SubscribeRequest{Subjects: []string{"/rooms/1/*"}}))
	defer events.Close()
	events.Receive()

	n.backEnd.Set(false, "alice subscribe /rooms/1/*")
	n.recheck(obj{"subject": "/rooms/1/chat"})
	n.Publish("/rooms/1/secret", obj{"x": 1})
	ended := map[int64]bool{}
	for range 3 {
		f := s.Expect("error")
		ended[f.ID] = f.Code == "forbidden" && !f.Retry
	}
	if !maps.Equal(ended, map[int64]bool{1: true, 2: true, 3: true}) {
		t.Errorf("ended: %v", ended)
	}
	if text := string(testkit.Must(io.ReadAll(sse.Body))); !strings.Contains(text, `"forbidden"`) || strings.Contains(text, "secret") {
		t.Errorf("the event stream had %s", text)
	}
	for events.Receive() {
		if events.Msg().GetMessage() != nil {
			t.Errorf("gRPC sent %v", events.Msg())
		}
	}
	if !strings.HasPrefix(events.Err().Error(), "permission_denied") {
		t.Errorf("gRPC ended with %v", events.Err())
	}
	n.Publish("/rooms/2/chat", 2)
	testkit.WantOutline(t, []testkit.Frame{bob.Next(), s.Next()}, `update /rooms/1/secret {"x":1}`, "update /rooms/2/chat 2")
	testkit.Eventually(t, "the ended ones are closed", func() bool { return n.server.instance.Load().Gateway.Counters.Subscriptions.Load() == 2 })

	n.wantStatus(403, n.alice.Do("GET", "/v1/history/rooms/1/*", nil))
	n.backEnd.Set(true, "alice subscribe /rooms/1/*")
	n.recheck(obj{"user": "alice"})
	s.Subscribe("/rooms/1/*", nil)

	for _, bad := range []string{`{}`, `{"subjects":[]}`, `{"user":"","subject":"/a"}`, `{"subject":"/a*"}`, `{"users":["a"]}`} {
		n.wantStatus(400, n.Do("POST", "/v1/admin/recheck", bad))
	}
}

func TestRefreshKeepsWhatTheBackEndStillAllows(t *testing.T) {
	n := startAsking(t)
	n.backEnd.Set(true, "bob subscribe /asked", "bob subscribe /own/kept")
	own := obj{"subscribe": []string{"/own/*"}}
	s := n.As(userToken("bob", obj{"permissions": own})).Dial()
	for i, name := range []string{"/asked", "/own/kept", "/own/lost"} {
		s.Subscribe(name, obj{"id": i + 1})
	}
	n.wantAsked("bob subscribe /asked")
	s.Send(obj{"op": "refresh", "token": userToken("bob", obj{"permissions": own, "jti": "2"})})
	s.Expect("refreshed")
	n.Publish("/asked", 1)
	s.Expect("message")
	n.wantAsked()

	s.Send(obj{"op": "refresh", "token": userToken("bob", nil)})
	s.Expect("refreshed")
	if f := s.Expect("error"); f.ID != 3 || f.Code != "forbidden" {
		t.Fatalf("got %s", f)
	}
	for _, name := range []string{"/own/lost", "/asked", "/own/kept"} {
		n.Publish(name, 2)
	}
	got := testkit.Outline(s.Next(), s.Next())
	if slices.Sort(got); !slices.Equal(got, []string{"update /asked 2", "update /own/kept 2"}) {
		t.Errorf("got %q", got)
	}
}

func TestWaitingForTheBackEndHoldsUpNoPongAndNoOtherConnectionAndKeepsTheOrder(t *testing.T) {
	n := startAsking(t)
	asked, answer := n.holdAnswers()
	bob := n.As(token(t, "bob", grant.Grant{Subscribe: subject.Set{"/own"}, Publish: subject.Set{"/own"}}, time.Hour))
	long := strings.Repeat("x", 10<<10)
	s := bob.Dial()
	s.Send(obj{"op": "publish", "ref": 1, "subject": "/asked", "data": long})
	s.Send(obj{"op": "publish", "ref": 2, "subject": "/own", "data": long})
	s.Send(obj{"op": "ping"})
	s.Expect("pong")
	<-asked

	const reads = 20 // more than a user's turns
	statuses := make(chan int)
	for range reads {
		go func() { statuses <- testkit.Must(bob.Try("GET", "/v1/snapshot/asked", nil)).Status }()
	}
	go func() { statuses <- testkit.Must(bob.Try("POST", "/v1/publish/other", `"`+long+`"`)).Status }()
	<-asked
	<-asked
	bob.Publish("/own", long)
	bob.Get("/v1/snapshot/own")

	close(answer)
	if first, second := s.Expect("published"), s.Expect("published"); first.Ref != 1 || first.Seq > second.Seq {
		t.Errorf("got %s and then %s", first, second)
	}
	for range reads + 1 {
		if status := <-statuses; status != http.StatusOK {
			t.Errorf("a request got %d", status)
		}
	}
	if len(asked) != 0 {
		t.Errorf("%d questions were repeated", len(asked))
	}
}

// holdAnswers has the back end allow one request for each token that is sent to answer.
func (n askingNode) holdAnswers() (asked, answer chan struct{}) {
	asked, answer = make(chan struct{}, 100), make(chan struct{})
	n.backEnd.Instead(func(w http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		select {
		case <-answer:
			_, _ = io.WriteString(w, `{"allow":true}`)
		case <-r.Context().Done():
		}
	})
	return asked, answer
}

func TestPublishThatWaitsForTheBackEndDoesNotOutliveARevocation(t *testing.T) {
	n := startAsking(t)
	asked, answer := n.holdAnswers()
	status := make(chan int)
	go func() { status <- testkit.Must(n.As(userToken("eve", nil)).Try("POST", "/v1/publish/a", "1")).Status }()
	<-asked
	n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "eve"})
	close(answer)
	if got := <-status; got != http.StatusUnauthorized {
		t.Errorf("got %d", got)
	}
	n.wantNothingStored()
}

func TestValuesOfAClosedConnectionDoNotWaitForAllItsRequests(t *testing.T) {
	n := startAsking(t)
	asked, answer := n.holdAnswers()
	s := n.As(token(t, "bob", grant.Grant{Publish: subject.Set{"/here"}}, time.Hour)).Dial()
	setEphemeral(s, "/here", 1)
	const requests = 50
	for i := range requests {
		s.Send(obj{"op": "publish", "subject": fmt.Sprint("/asked/", i), "data": 1})
	}
	s.Send(obj{"op": "ping"})
	s.Expect("pong")
	s.Cut()
	for answered := 1; len(n.Snapshots("/here")) > 0; answered++ {
		if answered < requests { // the last one keeps waiting
			<-asked
			answer <- struct{}{}
		} else {
			testkit.Eventually(t, "the value goes", func() bool { return len(n.Snapshots("/here")) == 0 })
		}
	}
	close(answer)
	testkit.Eventually(t, "its publishes take effect", func() bool { return len(n.Snapshots("/asked/*")) == requests })
}
