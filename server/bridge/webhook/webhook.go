// Package webhook is the sink that delivers by HTTP POST, signed by the Standard Webhooks convention.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/placeholder"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/bridge"
)

// maxAnswerBytes bounds the header of an answer, and what is read of its body.
const maxAnswerBytes = 64 << 10

type sink struct {
	consumer  string
	target    *url.URL
	key       []byte
	transport atomic.Pointer[http.Transport] // used without a client, so no redirect is followed
}

// Open returns the sink of a consumer's webhook, unless the configuration forbids it or its secret is malformed.
func Open(allowed config.Webhooks, consumer string, w consume.Webhook) (bridge.Sink, error) {
	if err := cmp.Or(placeholder.CheckURL(w.URL), allowed.Check(w.URL)); err != nil {
		return nil, fmt.Errorf(`the webhook's "url" is refused: %w`, err)
	}
	target, _ := url.Parse(w.URL) // Check has parsed it
	key, err := parseSecret(w.Secret)
	if err != nil {
		return nil, err
	}
	s := &sink{consumer: consumer, target: target, key: key}
	s.transport.Store(newTransport())
	return s, nil
}

func (s *sink) Close() {
	s.transport.Load().CloseIdleConnections()
}

// abandon has later requests dial anew. What silenced one connection has often silenced
// the others too, and each would cost a request its whole time. Those under way go on.
func (s *sink) abandon(t *http.Transport) {
	s.transport.CompareAndSwap(t, newTransport())
	t.CloseIdleConnections()
}

func (s *sink) Send(ctx context.Context, d *push.Delivery) error {
	header := headerOf(d.Envelope().Headers)
	dispensable := len(header) > 0 // the body has them too
	err := s.post(ctx, d, header)
	if dispensable && errors.Is(err, errHeadersTooLarge) {
		return s.post(ctx, d, http.Header{})
	}
	return err
}

var errHeadersTooLarge = errors.New("the endpoint answered 431 Request Header Fields Too Large")

// post makes one request. It adds its own headers to the given ones.
func (s *sink) post(ctx context.Context, d *push.Delivery, header http.Header) error {
	body := s.body(d)
	var held lease
	defer held.end()
	request, err := http.NewRequestWithContext(held.attach(ctx), http.MethodPost, s.target.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's URL makes no request") // err would quote it
	}
	request.Header = header
	request.Close = admit.Dialled.Crowded()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Tidegate")
	request.Header["Idempotency-Key"] = nil // is not sent, and lets net/http retry when an idle connection turns out closed
	user := s.target.User
	if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	sign(request.Header, s.key, d.MessageID(), clock.Now(), body)

	transport := s.transport.Load()
	response, err := transport.RoundTrip(request)
	if err != nil {
		if ctx.Err() != nil {
			s.abandon(transport)
		}
		text := err.Error() // quotes a malformed answer, which may echo the request
		if s.target.RawQuery != "" {
			text = strings.ReplaceAll(text, "?"+s.target.RawQuery, "")
		}
		failure := &bridge.Failure{Err: errors.New(text)}
		if dial, ok := errors.AsType[*net.OpError](err); held.socket == nil || ok && dial.Op == "dial" {
			failure.Fault = bridge.Down
		}
		return failure
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusOK { // after a 101, the body would outlive ctx
		_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // only so that the connection can be used again
	}
	return outcome(response.StatusCode, response.Header, clock.Now())
}

// body returns the message object, with the delivery's fields in front.
func (s *sink) body(d *push.Delivery) []byte {
	head := wire.Marshal(struct {
		Consumer  string `json:"consumer"`
		Attempt   uint64 `json:"attempt"`
		MessageID string `json:"message_id"`
	}{s.consumer, d.Attempt, d.MessageID()})
	object, _ := d.MarshalJSON() // never fails
	return slices.Concat(head[:len(head)-1], []byte(","), object[1:])
}

// outcome uses none of the endpoint's own words, which may repeat the URL.
func outcome(status int, header http.Header, now time.Time) error {
	text := strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status)))
	switch status / 100 {
	case 2:
		return nil
	case 3:
		text += ", and redirects are not followed"
	}
	err := errors.New(text)
	if status == http.StatusRequestHeaderFieldsTooLarge {
		err = errHeadersTooLarge
	}
	wait := retryAfter(header.Get("Retry-After"), now)
	return &bridge.Failure{Err: err, Fault: faultOf(status, wait), Wait: wait}
}

func faultOf(status int, wait time.Duration) bridge.Fault {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return bridge.Refused
	case http.StatusGone:
		return bridge.Gone
	case http.StatusTooManyRequests:
		return bridge.Busy
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return bridge.Unable
	}
	switch {
	case status == http.StatusServiceUnavailable && wait > 0:
		return bridge.Busy
	case status > http.StatusInternalServerError: // a 500 is also how a handler fails over one message
		return bridge.Unable
	}
	return bridge.Unclear
}

// retryAfter reads seconds or a date, and takes anything else for zero.
func retryAfter(value string, now time.Time) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(now), 0)
	}
	whole, fraction, _ := strings.Cut(value, ".")
	seconds, _ := strconv.ParseUint(whole, 10, 32) // the largest, if it is too large
	if strings.Trim(fraction, "0") != "" {
		seconds++
	}
	return time.Duration(seconds) * time.Second
}
