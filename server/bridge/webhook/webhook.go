// Package webhook makes HTTP POSTs that are signed by the Standard Webhooks convention: the deliveries
// of a consumer's sink, and the questions to the back end that grants rights.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/placeholder"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/bridge"
)

type sink struct {
	endpoint
	consumer string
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
	const idleConnections = 32
	s := &sink{consumer: consumer}
	s.init(target, key, idleConnections)
	return s, nil
}

func (s *sink) Send(ctx context.Context, d *push.Delivery) error {
	header, body := headerOf(d.Envelope().Headers), s.body(d)
	dispensable := len(header) > 0 // the body has them too
	answer, err := s.post(ctx, d.MessageID(), header, body)
	if dispensable && answer.status == http.StatusRequestHeaderFieldsTooLarge {
		answer, err = s.post(ctx, d.MessageID(), http.Header{}, body)
	}
	if err != nil {
		return err
	}
	return outcome(answer.status, answer.header, clock.Now())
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

// describe uses none of the endpoint's own words, which may repeat the URL.
func describe(status int) string {
	text := strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status)))
	if status/100 == 3 {
		text += ", and redirects are not followed"
	}
	return text
}

func outcome(status int, header http.Header, now time.Time) error {
	if status/100 == 2 {
		return nil
	}
	wait := retryAfter(header.Get("Retry-After"), now)
	return &bridge.Failure{Err: errors.New(describe(status)), Fault: faultOf(status, wait), Wait: wait}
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
