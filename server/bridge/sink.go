// Package bridge connects the gateway to other systems. Outwards, a [Sink] knows how to
// reach one, and the [Runner] adds what all share: workers, timeouts, verdicts and a circuit
// breaker. Inwards, a [Broker] knows how to read one, and a [Reader] adds the lease, the
// retries, the status and the journal.
package bridge

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/protocol"
)

// A Sink is one consumer's way to its endpoint.
type Sink interface {
	// Send returns nil once the endpoint has taken the message, and returns soon after ctx
	// ends. It is called concurrently. The text of an error is logged and stored, so it
	// must hold no secret. A [Failure] says more than other errors do.
	Send(ctx context.Context, d *protocol.Delivery) error

	// Close is called once, after the last Send has returned.
	Close()
}

// Open makes the sink that a consumer's settings name. It leaves connecting to Send:
// an error means that this node will deliver nothing until the sink is changed.
type Open func(protocol.Settings) (Sink, error)

// A Failure is an error of [Sink.Send] with what the endpoint said about it.
type Failure struct {
	Err     error
	Wait    time.Duration // the least time until the next try
	Refused bool          // the endpoint works, and this message is at fault
	Down    bool          // the endpoint could not be reached, whatever the message
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }
