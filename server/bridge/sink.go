// Package bridge connects the gateway to other systems. Outwards, a [Sink] knows how to
// reach one, and the [Runner] adds what all share: workers, timeouts, verdicts and a circuit
// breaker. Inwards, a [Broker] knows how to read one, and a [Reader] adds the lease, the
// retries, the status and the journal.
package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
)

// A Sink is one consumer's way to its endpoint.
type Sink interface {
	// Send returns nil once the endpoint has taken the message, and returns soon after ctx
	// ends. It is called concurrently. The text of an error is logged and stored, so it
	// must hold no secret. A [Failure] says more than other errors do.
	Send(ctx context.Context, d *push.Delivery) error

	// Close is called once, after the last Send has returned.
	Close()
}

// Open makes the sink that a consumer's settings name. It leaves connecting to Send:
// an error means that this node will deliver nothing until the sink is changed, or the settings are reloaded.
type Open func(consume.Settings) (Sink, error)

// Basis returns the part of the server's settings that [Open] goes by for a consumer, to be compared deeply.
type Basis func(*consume.Settings) any

// These errors of [Sink.Send] are no failures, and say nothing about whether the endpoint works.
var (
	// ErrEcho settles a message that is not sent, because it came from where it would go.
	ErrEcho = errors.New("the message came from there")

	// ErrThrottled puts back a message whose time ran out while the sink kept to a quota.
	ErrThrottled = errors.New("a quota held the message back")
)

// A Failure is an error of [Sink.Send] with what the endpoint said about it.
type Failure struct {
	Err   error
	Fault Fault
	Wait  time.Duration // the least time until the next try
}

// A Fault is what a failure says about its cause.
type Fault int

// The faults.
const (
	Unclear Fault = iota // it may be the message or the endpoint
	Refused              // the message can never be taken
	Unable               // the endpoint blames itself, or the sender's permissions
	Down                 // the endpoint could not be reached, whatever the message
	Busy                 // the endpoint asks for a pause
	Gone                 // the endpoint wants no more messages
)

func (f Fault) pausesAtOnce() bool {
	return f == Down || f == Busy || f == Gone
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }
