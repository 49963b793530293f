package mqtt

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/recent"
)

// asFault returns err as an admin is told it, with a code like those of the other listeners.
func asFault(err error) error {
	broken := brokenBy(err)
	if broken == nil {
		return err
	}
	code := fault.BadRequest
	switch broken.Reason {
	case packet.KeepAliveTimeout:
		code = recent.TimedOut
	case packet.TopicNameInvalid:
		code = fault.BadSubject
	case packet.PacketTooLarge:
		code = fault.TooLarge
	default:
	}
	return fault.Errorf(code, "%s", broken.Text)
}

// notePublish records the refusal of a publish, if it is one. A client of 3.1.1, or at QoS 0, is never told.
func (c *conn) notePublish(name string, refusal error) {
	if refusal == nil || fault.Public(refusal).Code == fault.Expired {
		return
	}
	attempt := recent.Attempt{Action: recent.Publish}
	if name != "" {
		attempt.Subjects = []string{name}
	}
	c.NoteRefusal(attempt, asFault(refusal))
}

// noteSubscribe records the refusal of a filter.
func (c *conn) noteSubscribe(text string, refusal error) {
	filter, err := topic.ParseFilter(text)
	if err != nil {
		refusal = fault.Errorf(fault.BadSubject, "%v", err)
	}
	c.NoteRefusal(recent.On(recent.Subscribe, filter.Patterns), asFault(refusal))
}

// Describe implements [push.Describer]. The hub's count means nothing for one whose messages come through a queue.
func (s *subscription) Describe(into *push.Standing) {
	s.source.Describe(into)
	s.subs.mu.Lock()
	defer s.subs.mu.Unlock()
	into.Kind, into.Subjects, into.Filter, into.QoS = "subscription", s.Patterns, s.Text, new(s.QoS)
	into.Consumer = s.subs.conn.mqtt.Queue(s.Subscription)
	if into.Consumer != "" {
		into.Lag, into.LagBound, into.LagMS = 0, "", 0
	}
	switch {
	case into.State == push.Held:
	case s.phase != running || s.walk != nil:
		into.State = push.CatchingUp
	case into.Consumer != "":
		into.State = push.Live
	}
}
