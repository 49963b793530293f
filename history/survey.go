package history

import (
	"github.com/tidegate/tidegate/internal/subject"
)

// Apply reads history too, so where a page ends must depend only on what all nodes agree on. A subject's first is not among that.

const (
	fewSubjects = 32 // whose indexes are cheap to merge
	denseShare  = 8  // to select more than one message in so many is dense
)

// aboveFloor narrows r to where history is, and reports whether anything is left.
func (x *subjectIndex) aboveFloor(r *Range) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	r.After = max(r.After, x.floor)
	return r.After < r.Through
}

// patience returns how much a read should stake on a scan before it makes a plan, from one quick look at the subjects.
// That is nothing if they are few and their messages rare.
func (x *subjectIndex) patience(r Range) int {
	const (
		glance      = 4 * fewSubjects // comparisons, which each page makes
		dear, cheap = fewSubjects * seekCost, 4 * seekCost
	)
	if len(r.Patterns) >= glance {
		return dear
	}
	var changed, kept uint64
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, done := x.subjects.Walk(r.Patterns, "", glance, func(_ subject.Subject, st *subjectState) bool {
		if st.last > r.After {
			changed, kept = changed+1, kept+st.count
		}
		return changed <= fewSubjects
	})
	switch {
	case changed > fewSubjects:
		return dear
	case !done, kept*denseShare > r.Through-min(x.floor, r.Through):
		return cheap
	default:
		return 0
	}
}

// A survey is what memory says of the subjects that have messages in a range.
type survey struct {
	merge bool   // their indexes find the messages sooner than a scan
	spans []Span // all of them, if so
	cost  int    // of the survey itself
}

// survey chooses how to find up to n messages of r. It gives up on a merge as soon as that, or the looking, would cost more than a scan.
func (x *subjectIndex) survey(r Range, n int) (s survey) {
	distance := float64(r.Through - r.After)
	var after subject.Subject
	var kept uint64
	for done := false; !done; {
		x.mu.RLock()
		after, done = x.subjects.Walk(r.Patterns, after, lockEffort+len(r.Patterns), func(name subject.Subject, st *subjectState) bool {
			if st.last > r.After {
				s.spans, kept = append(s.spans, Span{name, st.first - 1}), kept+st.count
			}
			return true
		})
		stored := r.Through - min(x.floor, r.Through-1)
		x.mu.RUnlock()
		if !done {
			s.cost += lockEffort / looksEach
		}
		s.cost += len(r.Patterns)

		// A merge seeks each subject, and spares a scan as far as its n messages reach.
		subjects := float64(len(s.spans))
		density := max(float64(kept)/float64(stored), subjects/distance)
		s.merge = subjects <= fewSubjects || density*denseShare < 1 && 2*subjects*seekCost < min(distance, float64(n)/density)
		if !s.merge || !done && float64(s.cost) > distance {
			return survey{cost: s.cost}
		}
	}
	return s
}
