package httpapi

import (
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
)

// An httpClient is the reader of a long answer, whom any goroutine may dismiss.
type httpClient struct {
	response *echo.Response

	mu    sync.Mutex
	final bool // the deadline is the last, or the handler has returned and the response is another's
}

// Dismiss implements [admit.Dismisser]. It leaves a moment for the last words.
func (h *httpClient) Dismiss(_ uint16, _ error) {
	h.setDeadline(2*time.Second, true)
}

// allow gives the next write so long, unless the client has been dismissed.
func (h *httpClient) allow(d time.Duration) {
	h.setDeadline(d, false)
}

func (h *httpClient) setDeadline(d time.Duration, final bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.final {
		h.final = final
		_ = http.NewResponseController(h.response.Writer).SetWriteDeadline(time.Now().Add(d)) // fails only if the client has gone
	}
}

func (h *httpClient) finish() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.final = true
}
