package wire

import (
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
)

// SnapshotQuery selects a page of snapshots.
type SnapshotQuery struct {
	Patterns subject.Set
	After    string // the key of the last row before, which without an order is its subject; it need not exist
	Limit    int
	MaxBytes int // as in [HistoryQuery]

	Ranked bool // it gives one of the following, if only as empty, and so gets a total
	Where  *query.Filter
	Order  query.Order
	Offset int // counts only without After
}

var snapshotOptions = setters[SnapshotQuery]{
	"limit": func(q *SnapshotQuery, f field) error { return f.count(&q.Limit, 1) },
	"page": func(q *SnapshotQuery, f field) error {
		key, err := base64.RawURLEncoding.DecodeString(string(f.value))
		q.After = string(key)
		if err != nil || !strings.Contains(q.After, "/") {
			return f.invalid(`the "next_page" of an earlier answer`)
		}
		return nil
	},
	"subjects": func(q *SnapshotQuery, f field) error { return addPatterns(&q.Patterns, f) },
	"where":    func(q *SnapshotQuery, f field) error { return f.filter(&q.ranked().Where) },
	"order_by": func(q *SnapshotQuery, f field) error { return f.order(&q.ranked().Order) },
	"offset":   func(q *SnapshotQuery, f field) error { return f.offset(&q.ranked().Offset) },
}

func (q *SnapshotQuery) ranked() *SnapshotQuery {
	q.Ranked = true
	return q
}

// finish takes the mark of the order off After.
func (q *SnapshotQuery) finish() error {
	if q.After == "" {
		return nil
	}
	key, marked := strings.CutPrefix(q.After, q.orderMark())
	if !marked || q.Order.Key() == "" && key[0] != '/' {
		return fault.Errorf(fault.BadRequest, `"page" belongs to another order; give the "order_by" of the request that it came from`)
	}
	q.After = key
	return nil
}

// orderMark begins the page of an order, so that it is not taken for a place in another.
func (q *SnapshotQuery) orderMark() string {
	if q.Order.Key() == "" {
		return ""
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(q.Order.Key())))
}

// ParseSnapshotQuery reads the query of the snapshot route.
func ParseSnapshotQuery(p subject.Pattern, options string) (SnapshotQuery, error) {
	q := SnapshotQuery{Patterns: subject.Set{p}, Limit: defaultLimit}
	if err := snapshotOptions.applyQuery(&q, options); err != nil {
		return q, err
	}
	err := q.finish()
	return q, err
}

// SnapshotPage answers a [SnapshotQuery].
type SnapshotPage struct {
	Messages []*push.Encoded `json:"messages"`
	Cursor   message.Cursor  `json:"cursor"`
	NextPage *string         `json:"next_page"`
	Total    *int            `json:"total,omitzero"` // of all that match, if the query is ranked
}

// PageAfter returns the value of NextPage for a page that ends on the row with the given key.
func (q *SnapshotQuery) PageAfter(key string) *string {
	return new(base64.RawURLEncoding.EncodeToString([]byte(q.orderMark() + key)))
}
