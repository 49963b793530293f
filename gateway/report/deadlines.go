package report

import "github.com/tidegate/tidegate/internal/consume"

// Deadlines are the times at which a message that waits comes to an end. Zero is never.
// Consumers act on them late, so apply and reports both ask here, and agree.
type Deadlines struct {
	Cancelled int64
	Expires   int64
	TooOld    int64
}

// DeadlinesAt returns those of a message that has waited at a consumer since a time.
func DeadlinesAt(s *consume.Settings, since, expires, cancelled int64) Deadlines {
	switch {
	case s.ForMQTT(): // it has no dead letters
		return Deadlines{Cancelled: cancelled, TooOld: expires}
	case s.MaxAge == 0:
		return Deadlines{Cancelled: cancelled, Expires: expires}
	default:
		return Deadlines{Cancelled: cancelled, Expires: expires, TooOld: since + int64(s.MaxAge)}
	}
}

// Outcome returns what the first of them that has passed makes of the message, and when that was.
func (d Deadlines) Outcome(now int64) (outcome consume.Outcome, at int64) {
	outcome, at = consume.Pending, now
	if d.Cancelled != 0 { // whatever this clock says, that has happened
		outcome, at = consume.Cancelled, d.Cancelled
	}
	if d.TooOld != 0 && d.TooOld <= at {
		outcome, at = consume.Dropped, d.TooOld
	}
	if d.Expires != 0 && d.Expires <= at {
		outcome, at = consume.Dead, d.Expires
	}
	return outcome, at
}
