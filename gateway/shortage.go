package gateway

import (
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
)

// A Shortage is a set of the things that a node can run out of. Sources store these numbers.
type Shortage uint64

// The shortages.
const (
	ShortOfDisk Shortage = 1 << iota
	ShortOfSubjects
	ShortOfKeys
	ShortOfConsumerRoom
)

// A FullError is a [fault.StorageFull] that says what has run out.
type FullError struct {
	Shortage Shortage
	cause    error
	items    []entry.Item // that a consumer had no room for
}

func (e *FullError) Error() string { return e.cause.Error() }
func (e *FullError) Unwrap() error { return e.cause }

// Lacks returns the first of the given shortages that holds now, or nil if none does. A consumer's
// room depends on the message, so that is known only from the source's last refusal, which may be nil.
func (s *Sources) Lacks(among Shortage, last *FullError) *FullError {
	if err := s.capacity.checkDisk(); among&ShortOfDisk != 0 && err != nil {
		return &FullError{Shortage: ShortOfDisk, cause: err}
	}
	if among&ShortOfSubjects != 0 && s.capacity.subjectsUsed() >= int64(s.config.Load().Limits.SnapshotBytes) {
		return &FullError{Shortage: ShortOfSubjects, cause: fault.Errorf(fault.StorageFull, "%s; %s", subjectsFull, subjectsRemedy)}
	}
	if most := s.publisher.newPublish(nil).MaxKeys; among&ShortOfKeys != 0 && s.hub.State().Keys >= most {
		return &FullError{Shortage: ShortOfKeys, cause: fault.Errorf(fault.StorageFull,
			"the server holds its limit of %d idempotency keys; wait until some have expired, or raise history.idempotency_bytes", most)}
	}
	if among&ShortOfConsumerRoom != 0 && last != nil && s.checkConsumers(last.items) != nil {
		return last
	}
	return nil
}

// checkConsumers returns an error if some consumer has no room for the items now.
func (p *parts) checkConsumers(items []entry.Item) (err error) {
	p.inspector.look(func(consumers consumer.Engine) {
		err = consumers.CheckRoom(items, func(it *entry.Item) bool { return !it.Guaranteed })
	})
	return err
}
