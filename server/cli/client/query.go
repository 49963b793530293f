package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Query selects rows among the snapshots. A nil field sets nothing.
type Query struct {
	Where   json.RawMessage `json:"where,omitempty"`
	OrderBy []string        `json:"order_by,omitempty"`
	Limit   *int            `json:"limit,omitempty"`
	Offset  *int            `json:"offset,omitempty"`
}

// IsWindow reports whether a subscription with q gets results, and not a stream of messages.
func (q Query) IsWindow() bool {
	return q.OrderBy != nil || q.Limit != nil || q.Offset != nil
}

// CountsOnly reports whether q asks for no rows.
func (q Query) CountsOnly() bool {
	return q.Limit != nil && *q.Limit == 0
}

func (q Query) offset() int {
	if q.Offset == nil {
		return 0
	}
	return *q.Offset
}

// Rows are consecutive ones among all that match a query.
type Rows struct {
	Total    int // that match
	Offset   int // of the first message among those
	Messages []Message
}

// Span returns where the rows are.
func (r Rows) Span() Span {
	return Span{Total: r.Total, Offset: r.Offset, Count: len(r.Messages)}
}

// A Span is the place of some rows among all that match a query.
type Span struct{ Total, Offset, Count int }

// String describes s to a person.
func (s Span) String() string {
	all := fmt.Sprint(s.Total, " rows")
	if s.Total == 1 {
		all = "1 row"
	}
	switch {
	case s.Count == 0 && s.Offset > 0:
		return fmt.Sprintf("%s, none shown from offset %d", all, s.Offset)
	case s.Count == 0 || s.Count == s.Total:
		return all
	default:
		return fmt.Sprintf("%d to %d of %s", s.Offset+1, s.Offset+s.Count, all)
	}
}

// snapshotPageRows is the most that the route gives. Each page is read at its own moment, so the fewer the better.
const snapshotPageRows = 10_000

// Snapshots shows the rows of q a page at a time, and returns what they came to. The total is that of the last page.
func (c *Client) Snapshots(ctx context.Context, pattern subject.Pattern, q Query, show func(Rows) error) (Span, error) {
	listed := Span{Offset: q.offset()}
	options := url.Values{"offset": {strconv.Itoa(listed.Offset)}} // even zero, which asks for the total
	if q.Where != nil {
		options.Set("where", string(q.Where))
	}
	if q.OrderBy != nil {
		options.Set("order_by", string(wire.Marshal(q.OrderBy)))
	}
	for {
		wanted := snapshotPageRows
		if q.Limit != nil {
			wanted = min(wanted, *q.Limit-listed.Count)
		}
		options.Set("limit", strconv.Itoa(max(wanted, 1))) // the route has no empty pages
		var page struct {
			Messages []Message
			Total    int
			NextPage string `json:"next_page"`
		}
		if _, err := c.retry(ctx, forever, func() error {
			return c.request(ctx, http.MethodGet, "/v1/snapshot"+string(pattern), options, nil, &page)
		}); err != nil {
			return listed, err
		}
		rows := Rows{Total: page.Total, Offset: listed.Offset + listed.Count, Messages: page.Messages[:min(wanted, len(page.Messages))]}
		listed.Total, listed.Count = page.Total, listed.Count+len(rows.Messages)
		if err := show(rows); err != nil || page.NextPage == "" || q.Limit != nil && listed.Count == *q.Limit {
			return listed, err
		}
		options.Set("page", page.NextPage)
	}
}
