package webhook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/bridge"
)

// maxAnswerBytes bounds the header of an answer, and what is read of its body.
const maxAnswerBytes = 64 << 10

// An endpoint is a URL, and the connections to it.
type endpoint struct {
	target    *url.URL
	key       atomic.Pointer[[]byte]
	transport atomic.Pointer[http.Transport] // used without a client, so no redirect is followed
}

type answer struct {
	status int
	header http.Header
	body   []byte
	cut    bool // the body is not all of it
}

func (e *endpoint) init(target *url.URL, key []byte, idleConnections int) {
	e.target = target
	e.key.Store(&key)
	e.transport.Store(newTransport(idleConnections))
}

// Close drops the idle connections.
func (e *endpoint) Close() {
	e.transport.Load().CloseIdleConnections()
}

// abandon has later requests dial anew. What silenced one connection has often silenced
// the others too, and each would cost a request its whole time. Those under way go on.
func (e *endpoint) abandon(t *http.Transport) {
	e.transport.CompareAndSwap(t, newTransport(t.MaxIdleConnsPerHost))
	t.CloseIdleConnections()
}

// post sends a signed body, and adds its own headers to the given ones. Its errors quote no secret of the URL.
func (e *endpoint) post(ctx context.Context, id string, header http.Header, body []byte) (answer, error) {
	var held lease
	defer held.end()
	request, err := http.NewRequestWithContext(held.attach(ctx), http.MethodPost, e.target.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, errors.New("the webhook's URL makes no request") // err would quote it
	}
	request.Header = header
	request.Close = admit.Dialled.Crowded()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Tidegate")
	request.Header["Idempotency-Key"] = nil // is not sent, and lets net/http retry when an idle connection turns out closed
	user := e.target.User
	if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	sign(request.Header, *e.key.Load(), id, clock.Now(), body)

	transport := e.transport.Load()
	response, err := transport.RoundTrip(request)
	if err != nil {
		if ctx.Err() != nil && !errors.Is(context.Cause(ctx), rights.ErrOutdated) {
			e.abandon(transport)
		}
		text := err.Error() // quotes a malformed answer, which may echo the request
		if e.target.RawQuery != "" {
			text = strings.ReplaceAll(text, "?"+e.target.RawQuery, "")
		}
		failure := &bridge.Failure{Err: errors.New(text)}
		if dial, ok := errors.AsType[*net.OpError](err); held.socket == nil || ok && dial.Op == "dial" {
			failure.Fault = bridge.Down
		}
		return answer{}, failure
	}
	defer response.Body.Close()
	a := answer{status: response.StatusCode, header: response.Header}
	if response.StatusCode >= http.StatusOK { // after a 101, the body would outlive ctx
		a.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
		a.cut = err != nil || len(a.body) > maxAnswerBytes
	}
	return a, nil
}
