package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/topic"
)

// An MQTTSession is a session as one of its connections has it. Its methods are called one at a time.
type MQTTSession struct {
	Present  bool          // it was resumed
	Expiry   time.Duration // as granted
	Client   uint64        // marks its messages for no-local; the same on every connection, and never zero
	Outgoing *Outgoing

	mqtt       *MQTT
	caller     *grant.Caller
	key        mqttsession.Key
	owner      *presence.Owner
	link       entry.MQTTLink
	resumed    []topic.Subscription
	held       int64 // see [entry.MQTTChange]
	retained   *entry.MQTTRetained
	unreleased *unreleased // nil until the client has used QoS 2

	ended func(cause error)
	over  atomic.Bool   // ended has been called, or is not to be
	gone  chan struct{} // set by a newer connection under [MQTT.mu], and closed when the end of this one is applied
}

func (s *MQTTSession) place() entry.MQTTOwner {
	return entry.MQTTOwner{Node: s.owner.Node, Number: s.owner.Connection}
}

// end tells the listener that the connection has lost its session.
func (s *MQTTSession) end(cause error) {
	if !s.over.Swap(true) {
		s.ended(cause)
	}
}

// Subscriptions returns those that the session was resumed with. The caller must not change them.
func (s *MQTTSession) Subscriptions() []topic.Subscription {
	return s.resumed
}

// Change removes the subscriptions with the given texts and adds others, each in place of any with its text. It does all
// of that or nothing, returns once it is durable, and checks no grant. The session keeps the patterns, which must not change.
func (s *MQTTSession) Change(ctx context.Context, caller *grant.Caller, add []topic.Subscription, remove []string) error {
	_, err := s.ChangeAt(ctx, caller, add, remove)
	return err
}

// ChangeAt is Change that also returns where it stands: it holds for the guaranteed messages past that seq.
func (s *MQTTSession) ChangeAt(ctx context.Context, caller *grant.Caller, add []topic.Subscription, remove []string) (seq uint64, _ error) {
	limits := &s.mqtt.config.Load().Limits
	if len(add) > limits.Subscriptions {
		return 0, fault.Errorf(fault.TooLarge, "a session has at most %d subscriptions (limits.subscriptions); ask for fewer", limits.Subscriptions)
	}
	if err := s.mqtt.capacity.checkDiskForSessions(); err != nil && len(add) > 0 {
		return 0, err
	}
	e := entry.MQTTChange{
		Time: clock.Millis(), Link: s.link, Add: add, Remove: remove,
		MaxSubscriptions: limits.Subscriptions, MaxPatterns: limits.Patterns, Limits: s.mqtt.limits(), Held: s.held,
	}
	outcome, err := journal.Commit(ctx, s.mqtt.journal, charged(caller, e, false))
	if err == nil {
		s.held = int64(outcome.Changed)
	}
	return outcome.Seq, err
}

// TakeRetained returns, once, what earlier connections have left of the retained messages that they were sending, or nil.
func (s *MQTTSession) TakeRetained() (left *entry.MQTTRetained) {
	left, s.retained = s.retained, nil
	return left
}

// SaveRetained stores the flights and walks of e, and returns once that is durable. It may run beside the other methods.
func (s *MQTTSession) SaveRetained(ctx context.Context, e entry.MQTTRetained) error {
	e.Time, e.Link, e.Limits = clock.Millis(), s.link, s.mqtt.limits()
	_, err := journal.Commit(ctx, s.mqtt.journal, charged(s.caller, e, false))
	return err
}

// Close ends the connection, and its Outgoing. It is called once, after the connection's publishes have their answers,
// and does not block. Will says that the will is due. An expiry that is not nil replaces that of the CONNECT, unless that was zero.
func (s *MQTTSession) Close(will bool, expiry *time.Duration) {
	m := s.mqtt
	s.over.Store(true)
	// Apply knows of revocations too, but not of a key that its issuer has withdrawn.
	end := entry.MQTTEnd{Owner: s.place(), Will: will && !s.caller.KeyWithdrawn(), Expiry: entry.SameExpiry}
	if expiry != nil {
		end.Expiry = m.grantExpiry(*expiry)
	}
	report := func() {
		m.mu.Lock()
		m.closed = append(m.closed, closing{s, end})
		m.mu.Unlock()
		m.signal()
	}
	if s.Outgoing == nil {
		report()
	} else {
		s.Outgoing.Close(report) // so that the end does not pass the client's last acks
	}
}
