package fanout

import (
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

var errShapes = fault.Errorf(fault.TooLarge,
	"your patterns of more than %d segments may have their * in %d different sets of places; use fewer, or end them with **", subject.ShortSegments, subject.MaxLongShapes)

// shapes counts the long patterns with a * in the feeds of each payer, by their shape. The zero value has none.
type shapes map[fair.Payer]map[subject.Shape]int

// add counts the patterns, unless that would give the payer too many shapes.
func (s *shapes) add(payer fair.Payer, patterns subject.Set) error {
	for shape := range patterns.LongShapes() {
		if *s == nil {
			*s = shapes{}
		}
		if (*s)[payer] == nil {
			(*s)[payer] = map[subject.Shape]int{}
		}
		(*s)[payer][shape]++
	}
	if len((*s)[payer]) > subject.MaxLongShapes {
		s.remove(payer, patterns)
		return errShapes
	}
	return nil
}

func (s *shapes) remove(payer fair.Payer, patterns subject.Set) {
	for shape := range patterns.LongShapes() {
		counts := (*s)[payer]
		counts[shape]--
		if counts[shape] == 0 {
			delete(counts, shape)
		}
		if len(counts) == 0 {
			delete(*s, payer)
		}
	}
}
