package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/internal/subject"
)

// A Listing selects part of history. A zero field sets nothing.
type Listing struct {
	Pattern subject.Pattern
	Where   json.RawMessage
	Cursor  string
	Since   string
	Last    int
	Limit   int // of the whole listing, not of a page
}

const pageMessages = 1000

// History shows the messages of l, oldest first. If the limit cut the listing
// short, it returns the cursor from which the rest follows.
func (c *Client) History(ctx context.Context, l Listing, show func(Message) error) (rest string, _ error) {
	for shown := 0; ; {
		size := pageMessages
		if l.Limit > 0 {
			size = min(size, l.Limit-shown)
		}
		var page struct {
			Messages   []Message
			Cursor     string
			More       bool
			LastCapped bool `json:"last_capped"`
		}
		if _, err := c.retry(ctx, forever, func() error {
			return c.request(ctx, http.MethodGet, "/v1/history"+string(l.Pattern), l.query(size), nil, &page)
		}); err != nil {
			return "", err
		}
		if page.LastCapped {
			c.Notify(fmt.Sprintf("the server stopped searching before it had found the last %d; use --since to look further back", l.Last))
		}
		for _, m := range page.Messages {
			if err := show(m); err != nil {
				return "", err
			}
		}
		shown += len(page.Messages)
		if !page.More {
			return "", nil
		}
		if l.Limit > 0 && shown >= l.Limit {
			return page.Cursor, nil
		}
		l.Cursor, l.Since, l.Last = page.Cursor, "", 0
	}
}

func (l Listing) query(size int) url.Values {
	q := url.Values{"limit": {strconv.Itoa(size)}}
	if l.Where != nil {
		q.Set("where", string(l.Where))
	}
	if l.Cursor != "" {
		q.Set("cursor", l.Cursor)
	}
	if l.Since != "" {
		q.Set("since", l.Since)
	}
	if l.Last > 0 {
		q.Set("last", strconv.Itoa(l.Last))
	}
	return q
}
