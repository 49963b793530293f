package load

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// errLeft ends the reading of a subscriber whose unsubscribe was answered.
var errLeft = errors.New("unsubscribed")

// A subscriber is one connection of a crowd.
type subscriber struct {
	*socket
	audience *Audience
	head     string        // of the data that it expects
	number   int           // of its subject
	synced   chan struct{} // closed at the first "synced" of its last subscription
	left     chan struct{} // closed at "unsubscribed"
	received atomic.Int64

	// Reader only, until left is closed.
	tally    tally
	unsynced int       // subscriptions
	at       time.Time // when the frame in hand was read
	pending  []byte    // the dialect's
}

// run reads until the subscription has ended, and returns any fault.
func (s *subscriber) run() error {
	if err := s.read(s.handle); !errors.Is(err, errLeft) {
		return err
	}
	close(s.left)
	return nil
}

func (s *subscriber) handle(payload []byte, at time.Time) error {
	s.at = at
	return s.audience.Server.Dialect.read(payload, &s.pending, s)
}

func (s *subscriber) dataBytes() int {
	return len(s.head) + stampSize
}

func (s *subscriber) deliver(text []byte) error {
	stamp, ok := parseStamp(text, s.head)
	if !ok {
		return fmt.Errorf("%#q does not end with the data as published", text)
	}
	own := stamp
	if of := &s.audience.Of; of.Subjects > 1 {
		if of.SubjectNumber(stamp) != s.number {
			return fmt.Errorf("message %d of publisher %d is another subject's", stamp.Counter, stamp.Publisher)
		}
		own.Counter /= of.Subjects
	}
	if err := s.tally.add(own); err != nil {
		return err
	}
	if s.audience.Observe != nil {
		s.audience.Observe(stamp, s.at)
	}
	s.received.Add(1)
	return nil
}

func (s *subscriber) hear(e event) error {
	switch {
	case e == unsubscribed, e == answered && s.unsynced == 0:
		return errLeft
	case e != synced && e != answered:
	case s.unsynced == 0:
		return errors.New(`a second "synced": the subscription was not live throughout`)
	default:
		if s.unsynced--; s.unsynced == 0 {
			close(s.synced)
		}
	}
	return nil
}
