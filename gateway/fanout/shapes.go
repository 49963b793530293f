package fanout

import (
	"iter"
	"strings"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// To route a message, the index follows one path for each way of placing * that its patterns
// have. Short patterns can have only so many of those; long ones could have millions.
const (
	shortSegments = 8
	maxShapes     = 16 // of one payer's long patterns
)

var errShapes = fault.Errorf(fault.TooLarge,
	"your patterns of more than %d segments may have their * in %d different sets of places; use fewer, or end them with **", shortSegments, maxShapes)

// shapes counts the long patterns with a * in the feeds of each payer, by their shape. The zero value has none.
type shapes map[fair.Payer]map[subject.Shape]int

func longShapes(patterns subject.Set) iter.Seq[subject.Shape] {
	return func(yield func(subject.Shape) bool) {
		for _, p := range patterns {
			text := strings.TrimSuffix(string(p), "/**")
			if strings.Count(text, "/") > shortSegments && strings.Contains(text, "*") && !yield(p.Shape()) {
				return
			}
		}
	}
}

// add counts the patterns, unless that would give the payer too many shapes.
func (s *shapes) add(payer fair.Payer, patterns subject.Set) error {
	for shape := range longShapes(patterns) {
		if *s == nil {
			*s = shapes{}
		}
		if (*s)[payer] == nil {
			(*s)[payer] = map[subject.Shape]int{}
		}
		(*s)[payer][shape]++
	}
	if len((*s)[payer]) > maxShapes {
		s.remove(payer, patterns)
		return errShapes
	}
	return nil
}

func (s *shapes) remove(payer fair.Payer, patterns subject.Set) {
	for shape := range longShapes(patterns) {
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
