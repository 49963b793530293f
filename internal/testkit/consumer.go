package testkit

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"time"
)

// Counts say where a consumer's messages are.
type Counts struct {
	Pending     int
	InFlight    int `json:"in_flight"`
	DeadLetters int `json:"dead_letters"`
	Acked       int
	Cancelled   int
	Dropped     int
}

// A DeadLetter is one of a consumer's.
type DeadLetter struct {
	Message   Frame
	MessageID string `json:"message_id"`
	Attempts  int
	Reason    string
	Error     string
}

// ConsumerPath returns the route of a consumer.
func ConsumerPath(name string) string {
	return "/v1/consumers/" + url.PathEscape(name)
}

// Define creates a consumer on a pattern, or changes it.
func (a API) Define(name, pattern string, settings JSON) Frame {
	a.T.Helper()
	body := JSON{"subject": pattern}
	maps.Copy(body, settings)
	return a.OK(http.MethodPut, ConsumerPath(name), body)
}

// GetInto decodes the answer to a GET, which must succeed.
func (a API) GetInto(path string, into any) {
	a.T.Helper()
	if err := json.Unmarshal([]byte(a.Get(path).Raw), into); err != nil {
		a.T.Fatalf("GET %s: %v", path, err)
	}
}

// Counts returns those of a consumer.
func (a API) Counts(name string) (counts Counts) {
	a.T.Helper()
	a.GetInto(ConsumerPath(name), &counts)
	return counts
}

// Workers returns how many a consumer has.
func (a API) Workers(name string) int {
	a.T.Helper()
	var consumer struct{ Workers int }
	a.GetInto(ConsumerPath(name), &consumer)
	return consumer.Workers
}

// ListedWorkers returns how many workers each consumer on the first page of the list has.
func (a API) ListedWorkers() (counts []int) {
	a.T.Helper()
	var page struct{ Consumers []struct{ Workers int } }
	a.GetInto("/v1/consumers", &page)
	for _, consumer := range page.Consumers {
		counts = append(counts, consumer.Workers)
	}
	return counts
}

// AwaitCounts waits until a consumer has exactly the given counts, for as long as it makes progress.
func (a API) AwaitCounts(name string, want Counts) {
	a.T.Helper()
	for acked, deadline := 0, time.Now().Add(Patience); ; time.Sleep(5 * time.Millisecond) {
		got := a.Counts(name)
		if got == want {
			return
		}
		if got.Acked > acked {
			acked, deadline = got.Acked, time.Now().Add(Patience)
		}
		if time.Now().After(deadline) {
			a.T.Fatalf("consumer %s has %+v, want %+v", name, got, want)
		}
	}
}

// A Pending is a message that a consumer has not settled.
type Pending struct {
	Message   Frame
	MessageID string `json:"message_id"`
	State     string
	Attempts  int
	Until     int64
	Error     string
}

// Pending returns all of a consumer's, which it reads a few at a time.
func (a API) Pending(name string) (all []Pending) {
	a.T.Helper()
	for next := new(""); next != nil; {
		var page struct {
			Pending  []Pending
			NextPage *string `json:"next_page"`
		}
		a.GetInto(ConsumerPath(name)+"/pending?limit=2&page="+*next, &page)
		all, next = append(all, page.Pending...), page.NextPage
	}
	return all
}

// DeadLetters returns all pages of a consumer's dead letters.
func (a API) DeadLetters(name string) (all []DeadLetter) {
	a.T.Helper()
	for next := ""; ; {
		var page struct {
			DeadLetters []DeadLetter `json:"dead_letters"`
			NextPage    string       `json:"next_page"`
		}
		a.GetInto(ConsumerPath(name)+"/dead-letters?page="+next, &page)
		all, next = append(all, page.DeadLetters...), page.NextPage
		if next == "" {
			return all
		}
	}
}

// Worker opens a socket that consumes with id 1.
func (a API) Worker(name string, options JSON) *Socket {
	a.T.Helper()
	s, frame := a.Dial(), JSON{"op": "consume", "id": 1, "consumer": name}
	maps.Copy(frame, options)
	s.Send(frame)
	s.Expect("subscribed")
	return s
}

// Verdict returns the frame that answers a consumed message with op, and with more fields.
func Verdict(op string, consumed Frame, more JSON) JSON {
	frame := JSON{"op": op, "id": consumed.ID, "receipt": consumed.Receipt}
	maps.Copy(frame, more)
	return frame
}
