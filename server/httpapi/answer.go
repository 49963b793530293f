package httpapi

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
)

func answer(c echo.Context, body any) error {
	answerStatus(c, http.StatusOK, body)
	return nil
}

// answerPage is answer for what may be large, and so take long to encode.
func answerPage(c *call, body any) error {
	var text []byte
	err := c.Gateway.Usage.Scan(c.Request().Context(), c.caller.Payer(), func() error {
		text = wire.Marshal(body)
		return nil
	})
	if err == nil {
		answerLong(c, text)
	}
	return err
}

// answerLong counts an answer against the node's budget until the client has taken it.
func answerLong(c *call, text []byte) {
	const buffered = 2 << 10 // net/http takes this much without waiting
	if len(text) >= buffered {
		client := &httpClient{response: c.Response()}
		defer client.finish()
		defer c.Limits.Outbound.Hold(client, c.caller.Payer(), cap(text))()
		defer admit.AwaitReader(c.Request().Context())()
	}
	c.answer.End()
	answerText(c, http.StatusOK, text)
}

func answerStatus(c echo.Context, status int, body any) {
	answerText(c, status, wire.Marshal(body))
}

func answerText(c echo.Context, status int, text []byte) {
	header := c.Response().Header()
	header[echo.HeaderXContentTypeOptions] = noSniff
	header[echo.HeaderCacheControl] = noStore
	header[echo.HeaderContentType] = typeJSON
	if len(text) > 1<<10 { // or net/http would send it in chunks
		header.Set(echo.HeaderContentLength, strconv.Itoa(len(text)+len(newline)))
	}
	c.Response().WriteHeader(status)
	_, _ = c.Response().Write(text) // these fail only if the client has gone
	_, _ = c.Response().Write(newline)
}

var newline = []byte{'\n'}

var noSniff, noStore, typeJSON = []string{"nosniff"}, []string{"no-store"}, []string{echo.MIMEApplicationJSON}

var statuses = map[fault.Code]int{
	fault.BadRequest:          http.StatusBadRequest,
	fault.BadSubject:          http.StatusBadRequest,
	fault.Unauthorized:        http.StatusUnauthorized,
	fault.TokenExpired:        http.StatusUnauthorized,
	fault.Forbidden:           http.StatusForbidden,
	fault.NotFound:            http.StatusNotFound,
	fault.MethodNotAllowed:    http.StatusMethodNotAllowed,
	fault.Expired:             http.StatusBadRequest,
	fault.Conflict:            http.StatusConflict,
	fault.IdempotencyConflict: http.StatusConflict,
	fault.HistoryTrimmed:      http.StatusGone,
	fault.UnknownCursor:       http.StatusGone,
	fault.ReportGone:          http.StatusGone,
	fault.NoHistory:           http.StatusGone,
	fault.TooLarge:            http.StatusRequestEntityTooLarge,
	fault.RateLimited:         http.StatusTooManyRequests,
	fault.Overloaded:          http.StatusServiceUnavailable,
	fault.StorageFull:         http.StatusServiceUnavailable,
	fault.Unavailable:         http.StatusServiceUnavailable,
}

func (a *api) answerError(err error, c echo.Context) {
	r, header := c.Request(), c.Response().Header()
	switch {
	case errors.Is(err, echo.ErrNotFound):
		err = fault.Errorf(fault.NotFound,
			"no route is %.80q; the routes are /v1/publish/{subject}, /v1/snapshot/{pattern}, /v1/history/{pattern}, /v1/sse/{pattern}, /v1/consumers/{name} and /v1/ws", r.URL.Path)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		err = fault.Errorf(fault.MethodNotAllowed, "this route does not take %.20s; use %s", r.Method, header.Get(echo.HeaderAllow))
	case fault.Internal(err) && r.Context().Err() == nil:
		a.Log.Error("request failed", "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		return
	}

	e := fault.Public(err)
	a.refusals.WithLabelValues(string(e.Code)).Inc()
	wait := e.RetryAfter()
	if wait > 0 {
		header.Set(echo.HeaderRetryAfter, strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		if fromEventSource(c) {
			postponeStream(c, e, wait)
			return
		}
	}
	if statuses[e.Code] == http.StatusUnauthorized {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	answerStatus(c, statuses[e.Code], map[string]refusal{"error": {*e, wait.Milliseconds()}})
}

type refusal struct {
	fault.Error
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`
}
