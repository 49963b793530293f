package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// clientOf returns a client of a server that answers its nth request with the nth handler.
func clientOf(t *testing.T, handlers ...http.HandlerFunc) *Client {
	t.Helper()
	turns := make(chan http.HandlerFunc, len(handlers))
	for _, h := range handlers {
		turns <- h
	}
	close(turns)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h, ok := <-turns; ok {
			h(w, r)
			return
		}
		t.Errorf("one request too many: %s", r.URL)
		http.NotFound(w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		if len(turns) > 0 {
			t.Errorf("%d requests too few", len(turns))
		}
	})
	u, _ := url.Parse(server.URL)
	return &Client{
		Locate:   func() (Endpoint, error) { return Endpoint{URL: u}, nil },
		Notify:   func(string) {},
		RetryFor: time.Minute,
	}
}

func drafts(t *testing.T, text string) []Object {
	t.Helper()
	o, err := ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return []Object{o}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func published(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"results":[{"subject":"/a","qos":"guaranteed","seq":7}]}`)
}

func TestAnUnansweredPublishIsRepeatedWithItsKey(t *testing.T) {
	bodies := make(chan string, 3)
	record := func(then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- string(body)
			then(w, r)
		}
	}
	c := clientOf(t, record(hangUp), record(status(http.StatusBadGateway)), record(published))
	results, err := c.Publisher().Publish(t.Context(), drafts(t, `{"subject":"/a","idempotency_key":null,"data":1.10}`))
	if err != nil || results[0].Seq != 7 {
		t.Fatalf("got %v, %v", results, err)
	}
	want := regexp.MustCompile(`^\[{"subject":"/a","data":1.10,"idempotency_key":"\w{20,}","idempotency_ttl_ms":120000}]$`)
	if a, b, c := <-bodies, <-bodies, <-bodies; !want.MatchString(a) || a != b || a != c {
		t.Errorf("sent\n%s\n%s\n%s", a, b, c)
	}
}

func TestAStandardMessageIsSentAtMostOnce(t *testing.T) {
	c := clientOf(t, hangUp)
	_, err := c.Publisher().Publish(t.Context(), drafts(t, `{"subject":"/a","qos":"standard","data":1}`))
	if err == nil || !strings.Contains(err.Error(), "may or may not have been published") {
		t.Errorf("got %v", err)
	}
}

func TestAPublishIsNotRepeatedOnceTheServerMayHaveForgottenItsKey(t *testing.T) {
	shortWindow := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":{"code":"bad_request","index":0,"max_ttl_ms":20}}`)
	}
	for text, c := range map[string]*Client{
		`{"subject":"/a","data":1}`: clientOf(t, shortWindow, hangUp),
		`{"subject":"/a","data":1,"idempotency_key":"k","idempotency_ttl_ms":20}`: clientOf(t, hangUp),
		`{"subject":"/b","data":1}`: clientOf(t, hangUp, shortWindow),
	} {
		if _, err := c.Publisher().Publish(t.Context(), drafts(t, text)); err == nil || !strings.Contains(err.Error(), "may or may not") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	c := clientOf(t, http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP)
	if _, err := c.Publisher().Publish(t.Context(), drafts(t, `{}`)); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("got %v", err)
	}
}

func TestPublishingGivesUpInTimeAndSubscribingNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, attempts, notices := time.Now(), 0, 0
		refused := errors.New("refused")
		c := &Client{RetryFor: 30 * time.Second, Notify: func(string) { notices++ }, Locate: func() (Endpoint, error) {
			attempts++
			if time.Since(start) > time.Hour {
				return Endpoint{}, refused
			}
			return Endpoint{}, &OutageError{Err: errors.New("away")}
		}}

		_, err := c.Publisher().Publish(t.Context(), drafts(t, `{}`))
		if err == nil || err.Error() != "away" || time.Since(start) != c.RetryFor {
			t.Errorf("publishing ended after %v with %v", time.Since(start), err)
		}
		if err := c.Subscribe(t.Context(), Subscription{}, nil); !errors.Is(err, refused) {
			t.Errorf("subscribing ended with %v", err)
		}
		if least := int(time.Hour / longestPause); attempts < least+50 || attempts > 2*least-50 || notices != 2 {
			t.Errorf("%d attempts and %d notices in an hour", attempts, notices)
		}
	})
}
