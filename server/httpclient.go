package server

import (
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
)

// An httpClient is the reader of a long answer, whom any goroutine may dismiss.
type httpClient struct {
	response *echo.Response

	mu       sync.Mutex
	cause    error
	finished bool // its handler has returned, and the response is another's
}

// Dismiss implements [admit.Dismisser]. It leaves a moment for the last words.
func (h *httpClient) Dismiss(_ uint16, cause error) {
	h.setDeadline(2*time.Second, cause)
}

// allow gives the next write so long, unless the client has been dismissed.
func (h *httpClient) allow(d time.Duration) {
	h.setDeadline(d, nil)
}

func (h *httpClient) setDeadline(d time.Duration, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cause == nil && !h.finished {
		h.cause = cause
		_ = http.NewResponseController(h.response.Writer).SetWriteDeadline(time.Now().Add(d)) // fails only if the client has gone
	}
}

func (h *httpClient) dismissal() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cause
}

func (h *httpClient) finish() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.finished = true
}
