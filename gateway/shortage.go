package gateway

import "github.com/tidegate/tidegate/internal/fault"

// A Shortage is a set of the things that a node can run out of. Sources store these numbers.
type Shortage uint64

// The shortages.
const (
	ShortOfDisk Shortage = 1 << iota
	ShortOfSubjects
	ShortOfKeys
)

// A FullError is a [fault.StorageFull] that says what has run out.
type FullError struct {
	Shortage Shortage
	cause    error
}

func (e *FullError) Error() string { return e.cause.Error() }
func (e *FullError) Unwrap() error { return e.cause }

// Lacks returns the first of the given shortages that holds now, or nil if none does.
func (s *Sources) Lacks(among Shortage) *FullError {
	if err := s.capacity.checkDisk(); among&ShortOfDisk != 0 && err != nil {
		return &FullError{ShortOfDisk, err}
	}
	if among&ShortOfSubjects != 0 && s.capacity.subjectBytes.Load() >= int64(s.config.Limits.SnapshotBytes) {
		return &FullError{ShortOfSubjects, fault.Errorf(fault.StorageFull, "%s; %s", subjectsFull, subjectsRemedy)}
	}
	if most := s.publisher.newPublish(nil).MaxKeys; among&ShortOfKeys != 0 && s.hub.State().Keys >= most {
		return &FullError{ShortOfKeys, fault.Errorf(fault.StorageFull,
			"the server holds its limit of %d idempotency keys; wait until some have expired, or raise history.idempotency_bytes", most)}
	}
	return nil
}
