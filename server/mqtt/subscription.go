package mqtt

import (
	"context"
	"math"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/topic"
)

// A phase is how far a subscription's last SUBSCRIBE has come.
type phase uint8

const (
	opening      phase = iota // the session does not have it yet
	changing                  // the entry is on its way
	acknowledged              // SUBACK is queued, but a turn that began before that could still pass it
	running
)

// A span is the guaranteed messages past one seq and through another.
type span struct{ after, through uint64 }

const endless = math.MaxUint64

func (s span) has(seq uint64) bool {
	return s.after < seq && seq <= s.through
}

// A subscription is one filter of a connection, and the source of the channel that sends its messages from the hub.
// A guaranteed message comes either that way, at QoS 0, or through the session's queue.
type subscription struct {
	subs    *subscriptions
	channel int64
	waker   push.Waker
	source  gateway.Subscription // live, behind the guard and the count of watchers
	live    *fanout.Subscription // nil if it is shared
	guard   *rights.Guard        // nil if the token covers it

	// Guarded by the lock of subs.
	topic.Subscription
	phase   phase
	mixed   bool         // the hub may still owe it messages from before its QoS changed
	stopped bool         // its messages from the hub wait for one from the queue
	encoder push.Encoder // an encoder, which says what comes from the hub
	queued  span         // what comes through the queue
	walk    *walk        // nil unless retained messages are to go first
}

// open checks the rights, which may narrow the patterns, and joins the hub.
func (s *subscription) open(ctx context.Context, check *rightsCheck) (err error) {
	c := s.subs.conn
	if s.Patterns, s.guard, err = check.allow(ctx, s.Patterns, s); err != nil {
		return err
	}
	var source gateway.Subscription = silence{}
	if s.Group == "" {
		s.live, err = c.Host().Gateway.Reader.SubscribeLossy(s.Patterns, c.Payer(), s.waker)
		source = s.live
	}
	switch {
	case err != nil && s.guard != nil:
		s.guard.Close()
		return err
	case err != nil:
		return err
	case s.guard != nil:
		s.guard.Open(source)
		source = s.guard
	}
	s.source, err = c.Channels.Count(source, s.Patterns)
	return err
}

// configure sets the options that hold for the guaranteed messages past seq. The earlier ones keep their way.
func (s *subscription) configure(options topic.Subscription, seq uint64, fresh bool) {
	var fromHub span
	if !fresh {
		fromHub = s.encoder.(encoder).guaranteed
	}
	switch wasQueued := s.QoS > 0; {
	case options.QoS > 0 && s.queued == span{}:
		s.queued = span{seq, endless}
		fromHub.through = min(fromHub.through, seq)
	case options.QoS > 0:
		s.queued.through = endless
		fromHub.through = min(fromHub.through, seq)
	case wasQueued:
		s.queued.through = seq
		fromHub = span{seq, endless}
	case fresh:
		fromHub = span{0, endless}
	}
	s.QoS, s.NoLocal, s.RetainAsPublished, s.ID = options.QoS, options.NoLocal, options.RetainAsPublished, options.ID
	s.encoder, s.mixed = s.encoderWith(fromHub), !fresh
}

func (s *subscription) encoderWith(guaranteed span) encoder {
	c := s.subs.conn
	e := encoder{
		version: c.peer.version, maxPacketBytes: c.peer.maxPacketBytes, id: s.ID,
		retainAsPublished: s.RetainAsPublished, noDollar: s.StartsWithWildcard(), guaranteed: guaranteed,
	}
	if s.NoLocal {
		e.except = c.mqtt.Client
	}
	return e
}

// Wake is for the guard, which also holds back what the sender has for s.
func (s *subscription) Wake() {
	s.waker.Wake()
	s.subs.sender.Wake()
}

// held reports whether the messages of s must wait, whichever way they come.
func (s *subscription) held() bool {
	if s.guard == nil || s.phase != running {
		return s.phase != running
	}
	held, ended := s.guard.Standing()
	return held || ended
}

// Drain sends the messages from the hub. MQTT cannot end one subscription, so one that has lost its right ends the connection.
func (s *subscription) Drain(out *push.Buffer) push.Status {
	status := s.drain(out)
	if s.guard == nil {
		return status
	}
	if _, ended := s.guard.Standing(); ended && s.listed() {
		s.subs.conn.end(fault.Errorf(fault.Forbidden,
			"the back end no longer lets this user subscribe to %.80q; connect again, and the session goes on without it", s.Text))
	}
	return status
}

// listed reports whether s is still one of the connection's.
func (s *subscription) listed() bool {
	s.subs.mu.Lock()
	defer s.subs.mu.Unlock()
	return s.subs.table.find(s.Text) == s
}

func (s *subscription) drain(out *push.Buffer) push.Status {
	s.subs.mu.Lock()
	defer s.subs.mu.Unlock()
	switch {
	case s.phase == acknowledged: // any turn after this one comes after the reply
		s.phase = running
		s.subs.sender.Wake()
		return push.Ready
	case s.phase != running || s.walk != nil:
		return push.Idle
	}
	status := s.drainHub(out)
	if status == push.Idle && s.live != nil && s.QoS > 0 && !s.held() {
		status = s.followQueue()
	}
	if s.mixed && !s.stopped && status == push.Idle && !s.held() {
		s.forgetChange()
	}
	return status
}

func (s *subscription) drainHub(out *push.Buffer) push.Status {
	start := len(out.Bytes)
	out.Use(s.encoder)
	status := s.source.Drain(out)
	s.subs.useAliases(out, start)
	return status
}

// forgetChange makes the encoder equal to that of others with the same options, so that they share frames.
func (s *subscription) forgetChange() {
	var fromHub span
	if s.QoS == 0 {
		fromHub.through = endless
	}
	s.encoder, s.mixed = s.encoderWith(fromHub), false
}

// Allows implements [session.Source]. A connection never changes its token.
func (*subscription) Allows(*grant.Caller) error { return nil }

// Close implements [session.Source].
func (s *subscription) Close() { s.source.Close() }

// silence is what a shared subscription gets from the hub.
type silence struct{}

func (silence) Drain(*push.Buffer) push.Status { return push.Idle }
func (silence) Fetch(*push.Buffer) error       { return nil }
func (silence) Allows(*grant.Caller) error     { return nil }
func (silence) Describe(*push.Standing)        {}
func (silence) Heartbeat()                     {}
func (silence) Close()                         {}
