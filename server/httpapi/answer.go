package httpapi

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/tidegate/tidegate/internal/protocol"
)

func answer(c echo.Context, body any) error {
	answerStatus(c, http.StatusOK, body)
	return nil
}

// answerPage is answer for what may be large. It counts against the node's budget until the client has taken it.
func answerPage(c *call, body any) error {
	text := protocol.Marshal(body)
	client := &httpClient{response: c.Response()}
	defer client.finish()
	defer c.Limits.Outbound.Hold(client, cap(text))()
	answerText(c, http.StatusOK, text)
	return nil
}

func answerStatus(c echo.Context, status int, body any) {
	answerText(c, status, protocol.Marshal(body))
}

func answerText(c echo.Context, status int, text []byte) {
	text = append(text, '\n')
	header := c.Response().Header()
	header[echo.HeaderXContentTypeOptions] = noSniff
	header[echo.HeaderCacheControl] = noStore
	header[echo.HeaderContentType] = typeJSON
	if len(text) > 1<<10 { // or net/http would send it in chunks
		header.Set(echo.HeaderContentLength, strconv.Itoa(len(text)))
	}
	c.Response().WriteHeader(status)
	_, _ = c.Response().Write(text) // fails only if the client has gone
}

var noSniff, noStore, typeJSON = []string{"nosniff"}, []string{"no-store"}, []string{echo.MIMEApplicationJSON}

var statuses = map[protocol.Code]int{
	protocol.BadRequest:          http.StatusBadRequest,
	protocol.BadSubject:          http.StatusBadRequest,
	protocol.Unauthorized:        http.StatusUnauthorized,
	protocol.TokenExpired:        http.StatusUnauthorized,
	protocol.Forbidden:           http.StatusForbidden,
	protocol.NotFound:            http.StatusNotFound,
	protocol.MethodNotAllowed:    http.StatusMethodNotAllowed,
	protocol.Expired:             http.StatusBadRequest,
	protocol.Conflict:            http.StatusConflict,
	protocol.IdempotencyConflict: http.StatusConflict,
	protocol.HistoryTrimmed:      http.StatusGone,
	protocol.UnknownCursor:       http.StatusGone,
	protocol.NoHistory:           http.StatusGone,
	protocol.TooLarge:            http.StatusRequestEntityTooLarge,
	protocol.RateLimited:         http.StatusTooManyRequests,
	protocol.Overloaded:          http.StatusServiceUnavailable,
	protocol.StorageFull:         http.StatusServiceUnavailable,
	protocol.Unavailable:         http.StatusServiceUnavailable,
}

func (a *api) answerError(err error, c echo.Context) {
	r, header := c.Request(), c.Response().Header()
	switch {
	case errors.Is(err, echo.ErrNotFound):
		err = protocol.Errorf(protocol.NotFound,
			"no route is %.80q; the routes are /v1/publish/{subject}, /v1/snapshot/{pattern}, /v1/history/{pattern}, /v1/sse/{pattern}, /v1/consumers/{name} and /v1/ws", r.URL.Path)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		err = protocol.Errorf(protocol.MethodNotAllowed, "this route does not take %.20s; use %s", r.Method, header.Get(echo.HeaderAllow))
	case protocol.Internal(err) && r.Context().Err() == nil:
		a.Log.Error("request failed", "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		return
	}

	e := protocol.Public(err)
	a.refusals.WithLabelValues(string(e.Code)).Inc()
	wait := e.Code.RetryAfter()
	if wait > 0 {
		header.Set(echo.HeaderRetryAfter, strconv.Itoa(int(wait.Seconds())))
		if fromEventSource(c) {
			postponeStream(c, e, wait)
			return
		}
	}
	if statuses[e.Code] == http.StatusUnauthorized {
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	answerStatus(c, statuses[e.Code], map[string]*protocol.Error{"error": e})
}
