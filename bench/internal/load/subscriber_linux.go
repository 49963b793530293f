package load

import (
	"errors"
	"sync/atomic"
	"time"
)

// errLeft ends the reading of a subscriber whose unsubscribe was answered.
var errLeft = errors.New("unsubscribed")

// A subscriber is one connection with one subscription.
type subscriber struct {
	socket   *socket
	observe  Observer
	synced   chan struct{} // closed at the first "synced"
	left     chan struct{} // closed at "unsubscribed"
	received atomic.Int64

	// Reader only, until left is closed.
	tally tally
	live  bool
}

// run reads until the subscription has ended, and returns any fault.
func (s *subscriber) run() error {
	if err := s.socket.read(s.handle); !errors.Is(err, errLeft) {
		return err
	}
	close(s.left)
	return nil
}

func (s *subscriber) handle(text []byte, at time.Time) error {
	event, stamp, err := parseEvent(text)
	switch event {
	case delivered:
		if err := s.tally.add(stamp); err != nil {
			return err
		}
		if s.observe != nil {
			s.observe(stamp, at)
		}
		s.received.Add(1)
	case synced:
		if s.live {
			return errors.New(`a second "synced": the subscription was not live throughout`)
		}
		s.live = true
		close(s.synced)
	case unsubscribed:
		return errLeft
	}
	return err
}
