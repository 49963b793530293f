package server

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A call is a request that a receiver got.
type call struct {
	testkit.Frame
	request *http.Request
	at      time.Time
}

// A receiver is a webhook's endpoint on loopback.
type receiver struct {
	*httptest.Server
	mu  sync.Mutex
	got []call
}

// startHook starts a receiver, and a node that allows its /hooks.
func startHook(t *testing.T, handle func(http.ResponseWriter, call)) (*node, *receiver) {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		frame, _ := testkit.ParseFrame(body)
		c := call{Frame: frame, request: request, at: time.Now()}
		r.mu.Lock()
		r.got = append(r.got, c)
		r.mu.Unlock()
		handle(w, c)
	}))
	t.Cleanup(r.Close)
	return startNode(t, func(c *config.Config) { c.Webhooks.AllowedURLs = []string{r.URL + "/hooks"} }), r
}

func (r *receiver) calls() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

func (r *receiver) await(t *testing.T, n int) []call {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint("the receiver has calls: ", n), func() bool { return len(r.calls()) >= n })
	return r.calls()
}

type hookView struct {
	Webhook struct{ URL, Secret string }
	Breaker struct {
		State     string
		LastError string `json:"last_error"`
	}
}

func viewHook(f testkit.Frame) (v hookView) {
	_ = json.Unmarshal([]byte(f.Raw), &v)
	return v
}

// defineHook defines the consumer "hook", with a short backoff.
func (n *node) defineHook(url string, more obj) hookView {
	n.t.Helper()
	settings := obj{"webhook": obj{"url": url}, "backoff": obj{"initial_ms": 1, "max_ms": 5}}
	maps.Copy(settings, more)
	return viewHook(n.Define("hook", "/orders/**", settings))
}

func (n *node) awaitBreaker(state string) (v hookView) {
	n.t.Helper()
	testkit.Eventually(n.t, "the breaker is "+state, func() bool {
		v = viewHook(n.Get("/v1/consumers/hook"))
		return v.Breaker.State == state
	})
	return v
}

func (n *node) publishHookBacklog(count int) {
	n.t.Helper()
	var batch []obj
	for i := range count {
		batch = append(batch, obj{"subject": fmt.Sprint("/orders/", i), "data": i})
	}
	n.Batch(batch...)
}

// publishBadAndGood publishes on /orders/bad and on /orders/good at once.
func (n *node) publishBadAndGood() {
	n.t.Helper()
	n.Batch(obj{"subject": "/orders/bad", "data": 1}, obj{"subject": "/orders/good", "data": 1})
}

func TestWebhookIsSignedAndKeepsItsIDOverAttempts(t *testing.T) {
	n, r := startHook(t, func(w http.ResponseWriter, c call) {
		w.WriteHeader(map[int]int{1: http.StatusInternalServerError, 2: http.StatusNoContent}[c.Attempt])
	})
	verifier, err := standardwebhooks.NewWebhook(n.defineHook(r.URL+"/hooks/a", nil).Webhook.Secret)
	if err != nil {
		t.Fatal(err)
	}
	n.Publish("/orders/é", obj{"total": 12})
	n.AwaitCounts("hook", testkit.Counts{Acked: 1})

	var history struct{ Messages []obj }
	_ = json.Unmarshal([]byte(n.Get("/v1/history/orders/**").Raw), &history)
	calls := r.await(t, 2)
	for i, c := range calls {
		if err := verifier.Verify([]byte(c.Raw), c.request.Header); err != nil {
			t.Errorf("attempt %d: %v", i+1, err)
		}
		var got obj
		_ = json.Unmarshal([]byte(c.Raw), &got)
		want := obj{"consumer": "hook", "attempt": float64(i + 1), "message_id": calls[0].request.Header.Get("webhook-id")}
		if maps.Copy(want, history.Messages[0]); !reflect.DeepEqual(got, want) || c.request.Header.Get("webhook-id") != c.MessageID {
			t.Errorf("got %v with %v, want %v", got, c.request.Header, want)
		}
	}
}

func TestWebhookSecretsAreKeptAndNotShown(t *testing.T) {
	n, r := startHook(t, func(w http.ResponseWriter, c call) {
		if c.Subject == "/orders/good" {
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", c.request.RequestURI)
		conn.Close()
	})
	url := strings.Replace(r.URL, "//", "//user:hidden@", 1) + "/hooks?key=hidden"
	made := n.defineHook(r.URL+"/hooks", nil).Webhook.Secret
	if kept := n.defineHook(url, nil).Webhook.Secret; kept != made || made == "" {
		t.Errorf("the secret %q became %q", made, kept)
	}
	own := "whsec_" + strings.Repeat("abcd", 8)
	if got := n.defineHook(url, obj{"webhook": obj{"url": url, "secret": own}}).Webhook.Secret; got != own {
		t.Errorf("the secret is %q, want %q", got, own)
	}

	n.publishBadAndGood()
	n.AwaitCounts("hook", testkit.Counts{Acked: 1, DeadLetters: 1})
	n.publishHookBacklog(1)
	told := n.awaitBreaker("open").Breaker.LastError + n.DeadLetters("hook")[0].Error + n.log.String()
	if all := told + n.Get("/v1/consumers").Raw + n.Get("/v1/consumers/hook").Raw; strings.Contains(told, "hidden") || strings.Contains(all, "whsec_") {
		t.Errorf("a secret shows in %s", all)
	}
	request := r.calls()[0].request
	if _, password, _ := request.BasicAuth(); password != "hidden" || request.URL.RawQuery != "key=hidden" {
		t.Errorf("the receiver got %s with the password %q", request.URL, password)
	}
}

func TestWebhookIsCheckedWhenDefined(t *testing.T) {
	n, r := startHook(t, func(http.ResponseWriter, call) {})
	for want, hook := range map[string]obj{
		"webhooks.allowed_urls": {"url": r.URL + "/hooks2"},
		".. segment":            {"url": r.URL + "/hooks/../admin"},
		"24 to 64 bytes":        {"url": r.URL + "/hooks", "secret": "whsec_c2hvcnQ="},
		"whsec_":                {"url": r.URL + "/hooks", "secret": strings.Repeat("abcd", 8)},
	} {
		got := n.Do(http.MethodPut, "/v1/consumers/hook", obj{"subject": "/orders/**", "webhook": hook})
		if got.Status != http.StatusBadRequest || !strings.Contains(got.Raw, want) {
			t.Errorf("%v: got %d %s", hook, got.Status, got.Raw)
		}
	}
}

func TestWebhookThatIsNoLongerAllowedSpendsNothing(t *testing.T) {
	n, r := startHook(t, func(http.ResponseWriter, call) {})
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1})
	allowed := n.config.Webhooks
	n.config.Webhooks = config.Webhooks{}
	n.restart()
	n.publishHookBacklog(3)
	for _, told := range []string{n.awaitBreaker("blocked").Breaker.LastError, n.Get("/v1/consumers").Raw, n.log.String()} {
		if !strings.Contains(told, "webhooks.allowed_urls") {
			t.Errorf("the cause is not in %s", told)
		}
	}
	n.AwaitCounts("hook", testkit.Counts{Pending: 3})

	n.config.Webhooks = allowed
	n.restart()
	n.AwaitCounts("hook", testkit.Counts{Acked: 3})
}

func TestWebhookFailuresOfOneMessageEndInADeadLetter(t *testing.T) {
	for want, handle := range map[string]func(http.ResponseWriter, call){
		"500": func(w http.ResponseWriter, _ call) { w.WriteHeader(http.StatusInternalServerError) },
		"redirects are not followed": func(w http.ResponseWriter, c call) {
			if c.request.URL.Path == "/hooks" {
				http.Redirect(w, c.request, "/hooks/moved", http.StatusTemporaryRedirect)
			}
		},
	} {
		n, r := startHook(t, func(w http.ResponseWriter, c call) {
			if c.Subject == "/orders/bad" {
				handle(w, c)
			}
		})
		n.defineHook(r.URL+"/hooks", obj{"max_attempts": 12})
		n.publishBadAndGood()
		n.AwaitCounts("hook", testkit.Counts{Acked: 1, DeadLetters: 1})
		if letter := n.DeadLetters("hook")[0]; letter.Attempts != 12 || !strings.Contains(letter.Error, want) {
			t.Errorf("after %d calls: %+v\n%s", len(r.calls()), letter, n.log.String())
		}
	}
}

func TestWebhookRefusalsLeaveTheBreakerClosed(t *testing.T) {
	n, r := startHook(t, func(w http.ResponseWriter, _ call) { w.WriteHeader(http.StatusUnprocessableEntity) })
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 2})
	n.publishHookBacklog(20)
	n.AwaitCounts("hook", testkit.Counts{DeadLetters: 20})
}

func TestWebhookOutageKillsNoBacklog(t *testing.T) {
	t.Parallel()
	for _, attempts := range []int{1, 5} {
		var up atomic.Bool
		n, r := startHook(t, func(w http.ResponseWriter, _ call) {
			if !up.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		n.defineHook(r.URL+"/hooks", obj{"max_attempts": attempts})
		n.publishHookBacklog(100)
		testkit.Eventually(t, "probes have failed", func() bool { return strings.Count(n.log.String(), "breaker=open") > 6 })
		if got := n.awaitBreaker("open").Breaker.LastError; !strings.Contains(got, "503") {
			t.Errorf("the last error is %q", got)
		}
		up.Store(true)
		n.AwaitCounts("hook", testkit.Counts{Acked: 100})
		if n.awaitBreaker("closed"); !strings.Contains(n.log.String(), "breaker=closed") {
			t.Errorf("the log is silent about the recovery:\n%s", n.log.String())
		}
	}
}

func TestWebhookProbesGetPastPoisonMessages(t *testing.T) {
	n, r := startHook(t, func(w http.ResponseWriter, c call) {
		if c.Subject != "/orders/good" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1})
	n.publishHookBacklog(3)
	n.awaitBreaker("open")
	n.Publish("/orders/good", 1)
	testkit.Eventually(t, "the good message is through", func() bool { return n.Counts("hook").Acked == 1 })
	n.AwaitCounts("hook", testkit.Counts{Acked: 1, DeadLetters: 3})
}

func TestWebhookPoisonMessagesDoNotTakeEveryProbe(t *testing.T) {
	t.Parallel()
	const poison, good = 8, 3
	n, r := startHook(t, func(w http.ResponseWriter, c call) {
		if c.Subject != "/orders/good" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 100, "backoff": obj{"initial_ms": 1000, "max_ms": 1000}})
	n.publishHookBacklog(poison)
	for i := range good {
		n.awaitBreaker("open")
		before := len(r.calls())
		n.Publish("/orders/good", 1)
		testkit.Eventually(t, "the good message is through", func() bool { return n.Counts("hook").Acked == i+1 })
		if ahead := slices.IndexFunc(r.calls()[before:], func(c call) bool { return c.Subject == "/orders/good" }); ahead > 2*poison {
			t.Errorf("%d failing requests went before it", ahead)
		}
	}
}

func TestWebhookRetryAfterPausesEveryMessage(t *testing.T) {
	t.Parallel()
	for _, asDate := range []bool{false, true} {
		var due atomic.Pointer[time.Time]
		n, r := startHook(t, func(w http.ResponseWriter, c call) {
			until, header := c.at.Add(time.Second), "1"
			if asDate {
				until = c.at.Add(2 * time.Second).Truncate(time.Second)
				header = until.UTC().Format(http.TimeFormat)
			}
			if due.CompareAndSwap(nil, &until) {
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1, "max_in_flight": 1})
		n.publishHookBacklog(5)
		n.AwaitCounts("hook", testkit.Counts{Acked: 5})
		for _, c := range r.calls()[1:] {
			if early := due.Load().Sub(c.at); early > 5*time.Millisecond {
				t.Errorf("message %d came %s early", c.Seq, early)
			}
		}
	}
}

func TestWebhookTroubleKillsNoMessageThatGoesAlone(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	n, r := startHook(t, func(w http.ResponseWriter, _ call) { w.WriteHeader(int(status.Load())) })
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1})
	for i, trouble := range []int64{500, 502, 503, 401, 403, 404, 429} {
		status.Store(trouble)
		before := len(r.calls())
		n.Batch(obj{"subject": "/orders/1", "data": 1}, obj{"subject": "/orders/1", "data": 2})
		r.await(t, before+3)
		n.awaitBreaker("open")
		status.Store(http.StatusOK)
		n.AwaitCounts("hook", testkit.Counts{Acked: 2 * (i + 1)})
	}
}

func TestWebhookThatIsGoneStopsUntilItIsResumed(t *testing.T) {
	var back atomic.Bool
	n, r := startHook(t, func(w http.ResponseWriter, _ call) {
		if !back.Load() {
			w.WriteHeader(http.StatusGone)
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1, "max_in_flight": 1})
	n.publishHookBacklog(3)
	n.awaitBreaker("stopped")
	n.restart()
	if got := n.awaitBreaker("stopped").Breaker.LastError; !strings.Contains(got, "410") {
		t.Errorf("the last error is %q", got)
	}
	testkit.Eventually(t, "the stop is logged and counted", func() bool {
		return strings.Contains(n.log.String(), "breaker=stopped") && strings.Contains(n.Do(http.MethodGet, "/metrics", nil).Raw, `tidegate_sinks{breaker="stopped"} 1`)
	})
	n.AwaitCounts("hook", testkit.Counts{Pending: 3})
	if got := len(r.calls()); got != 1 {
		t.Errorf("the endpoint got %d calls", got)
	}

	back.Store(true)
	n.OK(http.MethodPost, "/v1/consumers/hook/resume", nil)
	n.AwaitCounts("hook", testkit.Counts{Acked: 3})

	back.Store(false)
	n.publishHookBacklog(1)
	n.awaitBreaker("stopped")
	back.Store(true)
	n.defineHook(r.URL+"/hooks/new", nil)
	n.AwaitCounts("hook", testkit.Counts{Acked: 4})
}

func TestWebhookKeepsASubjectsOrderUnlessToldNotTo(t *testing.T) {
	for _, settings := range []obj{nil, {"ordered": false}} {
		n, r := startHook(t, func(w http.ResponseWriter, c call) {
			if c.Seq == 1 && c.Attempt == 1 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		n.defineHook(r.URL+"/hooks", settings)
		n.Batch(slices.Repeat([]obj{{"subject": "/orders/1", "data": 1}}, 5)...)
		n.AwaitCounts("hook", testkit.Counts{Acked: 5})
		sorted := slices.IsSortedFunc(r.calls(), func(a, b call) int { return int(a.Seq) - int(b.Seq) })
		if shown := n.Get("/v1/consumers/hook").Raw; settings == nil && !sorted || strings.Contains(shown, `"ordered":true`) != (settings == nil) {
			t.Errorf("with %v: in order %v, and shown as %s", settings, sorted, shown)
		}
	}
}

func TestWebhookEndlessAnswerIsNotReadToItsEnd(t *testing.T) {
	n, r := startHook(t, func(w http.ResponseWriter, _ call) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"ack_timeout_ms": 600_000})
	n.publishHookBacklog(1)
	n.AwaitCounts("hook", testkit.Counts{Acked: 1})
}

func TestWebhookSendEndsWithTheCurrentTimeout(t *testing.T) {
	t.Parallel()
	var ended atomic.Bool
	n, r := startHook(t, func(_ http.ResponseWriter, c call) {
		if c.Seq > 1 {
			<-c.request.Context().Done()
			ended.Store(true)
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"ack_timeout_ms": 600_000})
	n.publishHookBacklog(1)
	n.AwaitCounts("hook", testkit.Counts{Acked: 1})
	n.defineHook(r.URL+"/hooks", obj{"ack_timeout_ms": 100, "max_attempts": 1000})
	n.publishHookBacklog(1)
	testkit.Eventually(t, "a request is given up", ended.Load)
	testkit.Eventually(t, "the timeout is reported", func() bool {
		return strings.Contains(viewHook(n.Get("/v1/consumers/hook")).Breaker.LastError, "no answer within 75ms")
	})
}

func TestWebhookSendsAreBoundedAndAStopSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	n, r := startHook(t, func(_ http.ResponseWriter, c call) {
		if !up.Load() {
			<-c.request.Context().Done()
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1, "ack_timeout_ms": 600_000})
	n.publishHookBacklog(50)
	r.await(t, 32)
	n.AwaitCounts("hook", testkit.Counts{InFlight: 32, Pending: 18})
	n.stop()
	up.Store(true)
	n.start()
	n.AwaitCounts("hook", testkit.Counts{Acked: 50})
}

func TestWebhookFollowsItsConsumer(t *testing.T) {
	n, r := startHook(t, func(http.ResponseWriter, call) {})
	hook := obj{"secret": "whsec_" + strings.Repeat("abcd", 8)}
	for i, path := range []string{"/hooks/a", "/hooks/a", "/hooks/b"} {
		if i == 1 {
			n.OK(http.MethodDelete, "/v1/consumers/hook", nil)
		}
		hook["url"] = r.URL + path
		n.defineHook("", obj{"webhook": hook})
		n.publishHookBacklog(1)
		n.AwaitCounts("hook", testkit.Counts{Acked: max(i, 1)})
		if got := r.calls()[i].request.URL.Path; got != path {
			t.Errorf("call %d went to %s, want %s", i, got, path)
		}
	}
	if plain := n.Define("hook", "/orders/**", nil); strings.Contains(plain.Raw, "breaker") {
		t.Errorf("a consumer without a sink is %s", plain.Raw)
	}
	n.publishHookBacklog(1)
	n.Worker("hook", nil).Expect("message")
}
