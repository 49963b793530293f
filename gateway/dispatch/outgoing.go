package dispatch

import (
	"context"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/push"
)

// An Outgoing is what one connection of an MQTT session is to be sent of the session's queue and its share groups.
// It is safe for concurrent use, and sends nothing before Start.
type Outgoing struct{}

// A Sending is a PUBLISH or a PUBREL.
type Sending struct {
	Message *push.Encoded // nil for a PUBREL
	ID      uint16        // zero at QoS 0
	QoS     uint8
	Dup     bool
	Shared  string // the text of the filter, if it comes from a share group
}

// A Step is what has become of a [Sending].
type Step uint8

// The steps.
const (
	Acked     Step = 1 + iota // the client has sent PUBACK
	Received                  // PUBREC; the PUBREL then comes from Next, once that is durable
	Completed                 // PUBCOMP
	Refused                   // PUBACK or PUBREC, with a reason code of 0x80 or more
	Skipped                   // the listener has not sent it
)

// Start has the waker woken whenever Next has more after it had nothing. The waker must not call o.
func (o *Outgoing) Start(waker push.Waker) {}

// Next returns what to send next, as far as the client's window allows.
func (o *Outgoing) Next() (s Sending, ok bool) { return s, false }

// Answer says what has become of the sending with the given id. It never blocks, so it may be called between two
// calls of Next. An id of zero skips the last sending, if that was at QoS 0.
//
// Unless it is nil, done is called once the step is durable or never will be. It must not block. The outcome's Changed
// is 1 if the id was known. If it was not, done is called before Answer returns.
func (o *Outgoing) Answer(_ context.Context, id uint16, step Step, done func(entry.Outcome)) error {
	if done != nil {
		done(entry.Outcome{})
	}
	return nil
}

// Reserve takes a place in the client's window for a message that does not come from Next. If there is none,
// the waker is woken when there is.
func (o *Outgoing) Reserve() bool { return true }

// Unreserve undoes Reserve.
func (o *Outgoing) Unreserve() {}

// Close ends o. The answers so far still take effect, and what was never sent goes back into its queue.
func (o *Outgoing) Close() {}
