package testkit

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A BackEnd is an application's endpoint for auth.authorize_url. It allows exactly what it has been told to, for an hour.
type BackEnd struct {
	URL string

	mu        sync.Mutex
	allowed   map[string]bool
	questions []Question
	instead   http.HandlerFunc
}

// A Question is a request that a [BackEnd] has had.
type Question struct {
	User, Action string
	Claims       JSON
	Subjects     []string

	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// String returns the question like "alice subscribe /a /b".
func (q Question) String() string {
	return q.User + " " + q.Action + " " + strings.Join(q.Subjects, " ")
}

// NewBackEnd starts one that is closed with the test.
func NewBackEnd(t testing.TB) *BackEnd {
	b := &BackEnd{allowed: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(b.serve))
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

// Set gives or takes rights, each written like "alice subscribe /a".
func (b *BackEnd) Set(allow bool, rights ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, right := range rights {
		b.allowed[right] = allow
	}
}

// Instead has a handler give the answers, until it is called with nil.
func (b *BackEnd) Instead(handler http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.instead = handler
}

// Take returns the questions since it was last called.
func (b *BackEnd) Take() (questions []Question) {
	b.mu.Lock()
	defer b.mu.Unlock()
	questions, b.questions = b.questions, nil
	return questions
}

func (b *BackEnd) serve(w http.ResponseWriter, r *http.Request) {
	q := Question{Header: r.Header}
	q.Body, _ = io.ReadAll(r.Body)
	if err := json.Unmarshal(q.Body, &q); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	b.questions = append(b.questions, q)
	allow := !slices.ContainsFunc(q.Subjects, func(name string) bool { return !b.allowed[q.User+" "+q.Action+" "+name] })
	instead := b.instead
	b.mu.Unlock()
	if instead != nil {
		instead(w, r)
		return
	}
	_, _ = fmt.Fprintf(w, `{"allow":%t,"ttl_ms":3600000}`, allow)
}
