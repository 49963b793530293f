package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// A Publisher publishes through a client, and remembers what the server has said about its keys.
type Publisher struct {
	client    *Client
	keyWindow time.Duration // the longest that the server keeps an idempotency key; zero until it has said
}

// Publisher returns a new one.
func (c *Client) Publisher() *Publisher {
	return &Publisher{client: c}
}

// Publish publishes message objects in order, and returns a result for each up to
// the first that failed. A message gets an idempotency key unless it has one or is
// standard, so that it takes effect once however often an outage has it sent.
func (p *Publisher) Publish(ctx context.Context, drafts []Object) ([]message.Result, error) {
	results, err := p.publishBatch(ctx, drafts)
	refused, ok := errors.AsType[*fault.Error](err)
	if !ok || errors.As(err, new(doubtError)) || refused.Index == nil && refused.Code != fault.TooLarge {
		return results, err
	}
	if len(drafts) == 1 {
		refused.Message = strings.TrimPrefix(refused.Message, "message at index 0: ")
		return nil, refused
	}
	// Halving finds the fault, so what gets published does not depend on how messages fell into batches.
	half := len(drafts) / 2
	if results, err = p.Publish(ctx, drafts[:half]); err != nil {
		return results, err
	}
	rest, err := p.Publish(ctx, drafts[half:])
	return append(results, rest...), err
}

// A doubtError ends a publish that may have taken effect, and so must not be sent under new keys.
type doubtError struct{ error }

func (e doubtError) Unwrap() error { return e.error }

// encodeBatch gives the drafts their keys, and returns for how long the server will know all of them for repeats.
func (p *Publisher) encodeBatch(drafts []Object) (body []byte, known time.Duration) {
	window := cmp.Or(p.keyWindow, forever)
	ttl := Member{"idempotency_ttl_ms", strconv.AppendInt(nil, min(p.client.RetryFor+2*attemptTimeout, window).Milliseconds(), 10)}
	body, known = []byte{'['}, window
	for _, d := range drafts {
		if standard := string(d.get("qos")) == `"standard"` && !d.Deletes(); !standard && !hasKey(d) {
			d = d.Fill(Text("idempotency_key", rand.Text()), ttl)
		}
		if !hasKey(d) {
			known = 0
		} else if life, err := time.ParseDuration(string(d.get(ttl.Name)) + "ms"); err == nil {
			known = min(known, life)
		}
		body = append(d.appendTo(body), ',')
	}
	body[len(body)-1] = ']'
	return body, known
}

func hasKey(draft Object) bool {
	return draft.get("idempotency_key") != nil
}

// learnWindow reports whether err names a window for keys that the client did not know of.
func (p *Publisher) learnWindow(err error) bool {
	refused, ok := errors.AsType[*fault.Error](err)
	if !ok || refused.MaxTTLMS == 0 || refused.MaxTTLMS == p.keyWindow.Milliseconds() {
		return false
	}
	p.keyWindow = time.Duration(refused.MaxTTLMS) * time.Millisecond
	return true
}

func (p *Publisher) publishBatch(ctx context.Context, drafts []Object) ([]message.Result, error) {
	body, known := p.encodeBatch(drafts)
	var answer struct{ Results []message.Result }
	repeatFor := known - min(known/2, attemptTimeout) // the last repeat needs time to arrive
	unknown, err := p.client.retry(ctx, repeatFor, func() error {
		return p.client.request(ctx, http.MethodPost, "/v1/publish", nil, body, &answer)
	})
	if !unknown && p.learnWindow(err) {
		return p.publishBatch(ctx, drafts)
	}
	switch {
	case err != nil && unknown && len(drafts) == 1:
		return nil, doubtError{fmt.Errorf("%w; the message may or may not have been published", err)}
	case err != nil && unknown:
		return nil, doubtError{fmt.Errorf("%w; this message and the next %d may or may not have been published", err, len(drafts)-1)}
	case err != nil:
		return nil, err
	case len(answer.Results) != len(drafts):
		return nil, fmt.Errorf("the server answered %d messages with %d results; check --url", len(drafts), len(answer.Results))
	}
	return answer.Results, nil
}
