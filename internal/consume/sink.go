package consume

import "github.com/tidegate/tidegate/internal/message"

// A Sink is where the server itself delivers a consumer's messages. With no field set, workers do.
type Sink struct {
	Webhook Webhook `json:"webhook,omitzero"`
	Bridge  Target  `json:"bridge,omitzero"`
}

// A Target is a place in the broker of a configured bridge.
type Target struct {
	Name     string `json:"name"`
	Topic    string `json:"topic,omitzero"` // or routing key; without one, the subject gives it
	Exchange string `json:"exchange,omitzero"`
}

// A Webhook is an endpoint that gets each message by HTTP POST.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret,omitzero"`
}

// HasSink reports whether any field is set.
func (s Sink) HasSink() bool {
	return s != Sink{}
}

// WithoutSecrets returns s as it may be shown after it has been defined.
func (s Sink) WithoutSecrets() Sink {
	s.Webhook.Secret = ""
	return s
}

// A Hold keeps every node from sending to a sink, at its endpoint's request.
type Hold struct {
	Until int64  `json:"until"` // or [message.Never]
	Cause string `json:"cause"`
}

// Stopped reports whether only an admin can end the hold.
func (h Hold) Stopped() bool {
	return h.Until == message.Never
}

// A Breaker is how one node's deliveries to a sink are going.
type Breaker struct {
	State     BreakerState `json:"state"`
	LastError string       `json:"last_error,omitzero"`
}

// A BreakerState says whether a node sends to a sink.
type BreakerState string

// The states of a breaker.
const (
	BreakerClosed   BreakerState = "closed"
	BreakerOpen     BreakerState = "open"
	BreakerHalfOpen BreakerState = "half_open" // one message may go, as a probe
	BreakerStopped  BreakerState = "stopped"   // the endpoint is gone, and no node sends until an admin says so
	BreakerBlocked  BreakerState = "blocked"   // the node cannot use the sink at all
)
