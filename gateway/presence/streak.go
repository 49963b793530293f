package presence

import "time"

// grace is how long the journal must have worked before a lease is ended for running out. While it
// does not, as during an election, no node can renew, and all would lose what their connections hold.
const grace = 3 * time.Second

// A streak is the times of the first and the last of this node's reports that were applied without a long gap.
type streak struct {
	first, last int64
}

func (s *streak) add(now int64) {
	if s.broken(now) {
		s.first = now
	}
	s.last = now
}

func (s *streak) broken(now int64) bool {
	return now-s.last > grace.Milliseconds()
}

// long reports whether every node that lives has had the time to renew its lease.
func (s *streak) long(now int64) bool {
	return !s.broken(now) && now-s.first >= grace.Milliseconds()
}
