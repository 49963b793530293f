package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/protocol"
)

// Publish publishes message objects in order, and returns a result for each up to
// the first that failed. A message gets an idempotency key unless it has one or is
// standard, so that it takes effect once however often an outage has it sent.
func (c *Client) Publish(ctx context.Context, drafts []Object) ([]protocol.Result, error) {
	ttl := Member{"idempotency_ttl_ms", strconv.AppendInt(nil, (c.RetryFor + 2*attemptTimeout).Milliseconds(), 10)}
	keyed := make([]Object, len(drafts))
	for i, d := range drafts {
		if !hasKey(d) && string(d.get("qos")) != `"standard"` {
			d = d.Fill(Text("idempotency_key", rand.Text()), ttl)
		}
		keyed[i] = d
	}
	return c.publishUpToFault(ctx, keyed)
}

func hasKey(draft Object) bool {
	return draft.get("idempotency_key") != nil
}

// publishUpToFault halves a batch that is too large or holds a bad message, so
// that what gets published does not depend on how messages fell into batches.
func (c *Client) publishUpToFault(ctx context.Context, drafts []Object) ([]protocol.Result, error) {
	results, err := c.publishBatch(ctx, drafts)
	refused, ok := errors.AsType[*protocol.Error](err)
	if !ok || refused.Index == nil && refused.Code != protocol.TooLarge {
		return results, err
	}
	if len(drafts) == 1 {
		refused.Message = strings.TrimPrefix(refused.Message, "message at index 0: ")
		return nil, refused
	}
	half := len(drafts) / 2
	if results, err = c.publishUpToFault(ctx, drafts[:half]); err != nil {
		return results, err
	}
	rest, err := c.publishUpToFault(ctx, drafts[half:])
	return append(results, rest...), err
}

func (c *Client) publishBatch(ctx context.Context, drafts []Object) ([]protocol.Result, error) {
	body, repeatable := []byte{'['}, true
	for _, d := range drafts {
		body = append(d.appendTo(body), ',')
		repeatable = repeatable && hasKey(d)
	}
	body[len(body)-1] = ']'

	var answer struct{ Results []protocol.Result }
	unknown, err := c.retry(ctx, repeatable, func() error {
		return c.request(ctx, http.MethodPost, "/v1/publish", nil, body, &answer)
	})
	switch {
	case err != nil && unknown && len(drafts) == 1:
		return nil, fmt.Errorf("%w; the message may or may not have been published", err)
	case err != nil && unknown:
		return nil, fmt.Errorf("%w; this message and the next %d may or may not have been published", err, len(drafts)-1)
	case err != nil:
		return nil, err
	case len(answer.Results) != len(drafts):
		return nil, fmt.Errorf("the server answered %d messages with %d results; check --url", len(drafts), len(answer.Results))
	}
	return answer.Results, nil
}
