package wire

import "github.com/tidegate/tidegate/internal/fair"

// A Caller is what one payer takes of a node. Its rates are for each second, over the last five to ten.
type Caller struct {
	fair.Payer
	Share float64 `json:"share"` // the largest part that it has of any limit, from 0 to 1

	Connections       int64 `json:"connections"`
	SubscriptionBytes int64 `json:"subscription_bytes"`
	QueryBytes        int64 `json:"query_bytes"`
	InboundBytes      int64 `json:"inbound_bytes"`
	OutboundBytes     int64 `json:"outbound_bytes"`
	QueuedBytes       int64 `json:"queued_bytes"`

	PublishRate float64 `json:"publish_rate"`
	ReadRate    float64 `json:"read_rate"`
	RefusalRate float64 `json:"refusal_rate"`
	Cores       float64 `json:"cores"`
}

// Callers lists the heaviest callers of one node, the heaviest first.
type Callers struct {
	Node    string   `json:"node"`
	Callers []Caller `json:"callers"`
}

var callerOptions = setters[PageQuery]{
	"limit": func(q *PageQuery, f field) error { return f.count(&q.Limit, 1) },
}

// ParseCallerQuery returns how many callers the query of their route asks for.
func ParseCallerQuery(query string) (limit int, _ error) {
	q := PageQuery{Limit: 20}
	err := callerOptions.applyQuery(&q, query)
	return q.Limit, err
}
