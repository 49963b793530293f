package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/subject"
)

// A Listing selects part of history. A zero field sets nothing.
type Listing struct {
	Pattern subject.Pattern
	Where   json.RawMessage
	Cursor  string
	Since   string
	Until   string
	Before  uint64
	Last    int
	Limit   int // of the whole listing, not of a page
}

// Backward reports whether the limit of l keeps the newest messages, and not the oldest.
func (l Listing) Backward() bool {
	return l.Limit > 0 && (l.Before > 0 || l.Until != "") && l.Cursor == "" && l.Last == 0
}

const pageMessages = 1000

type historyPage struct {
	Messages   []Message
	Cursor     string
	More       bool
	NextBefore uint64 `json:"next_before"`
	LastCapped bool   `json:"last_capped"`
}

// Show shows the messages of l, oldest first. If the limit cut the listing short, it returns where
// the rest is: after a cursor or, if l is backward, before a seq.
func (l Listing) Show(ctx context.Context, c *Client, show func(Message) error) (rest string, _ error) {
	if l.Backward() {
		return l.showBackward(ctx, c, show)
	}
	for shown := 0; ; {
		page, err := l.forwardPage(ctx, c, shown)
		if err != nil {
			return "", err
		}
		if page.LastCapped {
			c.Notify(fmt.Sprintf("the server stopped searching before it had found the last %d; use --since to look further back", l.Last))
		}
		for _, m := range page.Messages {
			if l.Before > 0 && m.Seq >= l.Before {
				return "", nil
			}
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

func (l Listing) forwardPage(ctx context.Context, c *Client, shown int) (historyPage, error) {
	if l.Cursor == "" && l.Last == 0 {
		l.Before = 0 // it would turn the page backward
	}
	if l.Limit == 0 {
		return l.page(ctx, c, 0)
	}
	return l.page(ctx, c, l.Limit-shown)
}

// showBackward holds the messages until it has them all, since the pages come newest first.
func (l Listing) showBackward(ctx context.Context, c *Client, show func(Message) error) (rest string, _ error) {
	var pages [][]Message
	for more := true; more && l.Limit > 0; {
		page, err := l.page(ctx, c, l.Limit)
		if err != nil {
			return "", err
		}
		pages = append(pages, page.Messages)
		more, l.Before, l.Limit = page.More, page.NextBefore, l.Limit-len(page.Messages)
	}
	for _, page := range slices.Backward(pages) {
		for _, m := range page {
			if err := show(m); err != nil {
				return "", err
			}
		}
	}
	if l.Before == 0 {
		return "", nil
	}
	return strconv.FormatUint(l.Before, 10), nil
}

// page reads one, of at most so many messages. Zero leaves that to the server.
func (l Listing) page(ctx context.Context, c *Client, most int) (page historyPage, _ error) {
	q := url.Values{}
	for name, value := range map[string]string{"where": string(l.Where), "cursor": l.Cursor, "since": l.Since, "until": l.Until} {
		if value != "" {
			q.Set(name, value)
		}
	}
	for name, n := range map[string]uint64{"before": l.Before, "last": uint64(l.Last), "limit": uint64(min(most, pageMessages))} {
		if n > 0 {
			q.Set(name, strconv.FormatUint(n, 10))
		}
	}
	_, err := c.retry(ctx, forever, func() error {
		return c.request(ctx, http.MethodGet, "/v1/history"+string(l.Pattern), q, nil, &page)
	})
	return page, err
}
