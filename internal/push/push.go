package push

import (
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
)

// Subscribe is what a subscriber asks for.
type Subscribe struct {
	Patterns    subject.Set
	Cursor      *message.Cursor
	Last        int
	NoSnapshots bool
	Conflate    time.Duration
	Delta       bool          // an update may come as a patch
	Have        *Have         // only with Conflate
	Where       *query.Filter // nil for every message
	Window      *Window       // nil for a plain subscription
	Priority    message.Priority
	Compress    bool       // for the listener, if its connection can
	Payer       fair.Payer // filled in by the gateway
}

// A Waker is told when an idle subscription or worker has something to send. Wake must not block.
type Waker interface {
	Wake()
}

// A Status is what a subscription or a worker needs next.
type Status int

// The results of a Drain.
const (
	Idle       Status = iota // nothing until its Waker is woken
	Ready                    // another Drain, once there is room
	NeedsFetch               // a Fetch, which may wait for the disk or take long
)

// A Type says why a message is sent.
type Type string

// The types of a message frame.
const (
	Snapshot   Type = "snapshot"
	Historical Type = "historical" // one of the last N
	Recovered  Type = "recovered"  // missed since the cursor
	Update     Type = "update"
	Consumed   Type = "consumed" // it must be acknowledged
)

// A Notice is a frame about the state of one subscription: subscribed, synced,
// resync, behind, progress, round, window or unsubscribed.
type Notice struct {
	Op     string         `json:"op"`
	ID     int64          `json:"id"`
	Reason fault.Code     `json:"reason,omitzero"`
	Cursor message.Cursor `json:"cursor,omitzero"`
	Full   *bool          `json:"full,omitzero"`

	Summary *Summary `json:"-"` // on the synced that answers a [Have]
	Window  *Result  `json:"-"`

	AckTimeoutMS int64  `json:"ack_timeout_ms,omitzero"` // tells a worker how often to extend
	Count        uint64 `json:"count,omitzero"`          // of the messages that its consumer has dropped since a worker was last told
	Dropped      uint64 `json:"dropped,omitzero"`        // and of all that it ever has
}

// A Delivery is a message on its way to a worker.
type Delivery struct {
	Encoded
	Attempt uint64
	Receipt consume.Receipt
	Origin  uint64 // see [message.Message]
}

// MessageID is the same on every attempt, and belongs to no other message of any history.
func (d *Delivery) MessageID() string {
	return message.ID(d.Receipt.Epoch, d.Seq)
}
