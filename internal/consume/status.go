package consume

import (
	"fmt"

	"github.com/tidegate/tidegate/internal/fault"
)

// Counts say where a consumer's messages are.
type Counts struct {
	Pending     uint64 `json:"pending"`
	Delayed     uint64 `json:"delayed"` // those of the pending whose deliver_at has not come
	InFlight    uint64 `json:"in_flight"`
	DeadLetters uint64 `json:"dead_letters"`
	Acked       uint64 `json:"acked"`
	Dropped     uint64 `json:"dropped"`   // under when_full: drop, or past max_age
	Cancelled   uint64 `json:"cancelled"` // by a message that superseded them
	Bytes       int64  `json:"bytes"`     // what counts against max_bytes
}

// A Consumer is what an admin is told about one.
type Consumer struct {
	Settings    `json:",inline"`
	Counts      `json:",inline"`
	Workers     int     `json:"workers"`          // of clients, on all nodes
	OldestAgeMS int64   `json:"oldest_age_ms"`    // of the messages that are due and not settled
	Warning     string  `json:"warning,omitzero"` // why it can never get a message
	Breaker     Breaker `json:"breaker,omitzero"` // if it has a sink

	Deaths uint64         `json:"-"`             // how many dead letters it has ever numbered
	Mark   DeadLetterMark `json:"mark,omitzero"` // of the dead letters that are counted
}

// A State says what an unsettled message waits for.
type State string

// The states.
const (
	InFlight State = "in_flight" // its worker's answer
	Ready    State = "ready"     // a worker
	Waiting  State = "waiting"   // the end of its backoff, or of a postponement
	Blocked  State = "blocked"   // under ordered, the message before it
	Delayed  State = "delayed"   // its deliver_at
)

// A Reason says why a message became a dead letter. It is stored as it is sent.
type Reason string

// The reasons.
const (
	Rejected    Reason = "rejected"
	MaxAttempts Reason = "max_attempts"
	TooLate     Reason = "expired"
)

// A DeadLetterMark stands for the dead letters that a consumer had at one moment. Clients see it as an opaque string.
type DeadLetterMark struct {
	Epoch    uint64
	Consumer uint64
	Next     uint64 // the number that the next to die gets
}

const markFormat = "%x-%d-%d"

func (m DeadLetterMark) String() string {
	return fmt.Sprintf(markFormat, m.Epoch, m.Consumer, m.Next)
}

// MarshalText implements [encoding.TextMarshaler].
func (m DeadLetterMark) MarshalText() ([]byte, error) {
	return []byte(m.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *DeadLetterMark) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), markFormat, &m.Epoch, &m.Consumer, &m.Next)
	if err != nil || m.Next == 0 || m.String() != string(text) {
		return fault.Errorf(fault.BadRequest, `%.60q is not a mark; give the "mark" of the consumer, which it has while it has dead letters`, text)
	}
	return nil
}

// A Standing is what can be told of a consumer from memory, which is the same on every node.
type Standing struct {
	Counts
	ID       uint64
	Settings *Settings
	Offers   bool   // a new worker would get a message at once
	Due      int64  // when its next timeout or backoff ends, or zero
	Refusals uint64 // publishes for which it had no room, since the node opened its store
}
