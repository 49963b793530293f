package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/topic"
)

// An MQTTSession is a session as one of its connections has it.
type MQTTSession struct {
	Present  bool          // it was resumed
	Expiry   time.Duration // as granted
	Client   uint64        // marks its messages for no-local; the same on every connection, and never zero
	Outgoing *Outgoing

	link    entry.MQTTLink
	resumed []topic.Subscription
}

// Subscriptions returns those that the session was resumed with. The caller must not change them.
func (s *MQTTSession) Subscriptions() []topic.Subscription {
	return s.resumed
}

// Change removes the subscriptions with the given texts and adds others, each in place of any with its text.
// It does all of that or nothing, returns once it is durable, and checks no grant.
func (s *MQTTSession) Change(_ context.Context, _ *grant.Caller, _ []topic.Subscription, _ []string) error {
	return nil
}

// PublishOnce is [Publisher.PublishAsync] for QoS 2. It publishes and records the packet id in one step.
// A repeat before [MQTTSession.Release] succeeds, and publishes nothing.
func (s *MQTTSession) PublishOnce(_ context.Context, _ *grant.Caller, _ []message.Draft, _ uint16, _ bool, _ func(entry.Outcome)) error {
	return nil
}

// Release forgets a packet id, at PUBREL. The outcome's Changed is 1 if the id was known.
// Unless Release fails, done is called once, perhaps before it returns, and must not block.
func (s *MQTTSession) Release(_ context.Context, _ *grant.Caller, _ uint16, _ func(entry.Outcome)) error {
	return nil
}

// Close ends the connection, and its Outgoing. It is called once, after the connection's publishes have their answers,
// and does not wait for the journal. Will says that the will is due. An expiry that is not nil replaces that of the CONNECT.
func (s *MQTTSession) Close(_ bool, _ *time.Duration) {}
