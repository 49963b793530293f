package wire

import (
	"cmp"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
)

// HistoryQuery selects a page of history. A cursor wins over After, Since and Last.
type HistoryQuery struct {
	Patterns subject.Set
	Cursor   *message.Cursor
	After    uint64 // a seq
	Before   uint64 // a seq, at which history is taken to end; zero for none
	Since    int64  // milliseconds since 1970
	Until    int64  // likewise, at which history is taken to end; zero for none
	Backward bool   // the page is the newest messages that the rest selects, not the oldest
	Where    *query.Filter
	Count    bool // asks for the total
	Last     int
	Limit    int
	MaxBytes int // after which no message is added; zero for the usual
}

var historyOptions = setters[HistoryQuery]{
	"cursor": func(q *HistoryQuery, f field) error { return f.cursor(&q.Cursor) },
	"after":  func(q *HistoryQuery, f field) error { return f.seq(&q.After, 0) },
	"before": func(q *HistoryQuery, f field) error { return f.seq(&q.Before, 1) },
	"last":   func(q *HistoryQuery, f field) error { return f.count(&q.Last, 1) },
	"limit":  func(q *HistoryQuery, f field) error { return f.count(&q.Limit, 1) },
	"since":  func(q *HistoryQuery, f field) error { return f.since(&q.Since) },
	"until": func(q *HistoryQuery, f field) error {
		err := f.since(&q.Until)
		q.Until = max(q.Until, 1)
		return err
	},
	"subjects": func(q *HistoryQuery, f field) error { return addPatterns(&q.Patterns, f) },
	"where":    func(q *HistoryQuery, f field) error { return f.filter(&q.Where) },
	"count": func(q *HistoryQuery, f field) (err error) {
		q.Count, err = f.boolean()
		return err
	},
}

// ParseHistoryQuery reads the query of the history route.
func ParseHistoryQuery(p subject.Pattern, query string) (HistoryQuery, error) {
	q := HistoryQuery{Patterns: subject.Set{p}}
	err := historyOptions.applyQuery(&q, query)
	q.finish()
	return q, err
}

// finish works out what follows from the options together.
func (q *HistoryQuery) finish() {
	q.Backward = q.Cursor == nil && q.Last == 0 && (q.Before > 0 || q.Until > 0 && q.Limit > 0)
	q.Limit = cmp.Or(q.Limit, max(defaultLimit, q.Last))
}

// HistoryPage answers a [HistoryQuery].
type HistoryPage struct {
	Messages []*push.Encoded `json:"messages"`
	Cursor   message.Cursor  `json:"cursor"`
	More     bool            `json:"more"`

	NextBefore uint64 `json:"next_before,omitzero"` // of the next page backwards, if there is one
	LastCapped bool   `json:"last_capped,omitzero"` // the search for the last N stopped at its bound, with fewer

	// Only if the query asks for a count.
	Total       *int `json:"total,omitzero"`        // from where the page starts to the end; backwards, of all pages from this one on
	TotalCapped bool `json:"total_capped,omitzero"` // counting stopped at its bound, so there may be more
}
