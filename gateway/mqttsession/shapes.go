package mqttsession

import (
	"maps"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
)

var errShapes = fault.Errorf(fault.TooLarge,
	"your sessions' filters of more than %d levels may have their + in %d different sets of places; use fewer, or end them with #", subject.ShortSegments, subject.MaxLongShapes)

// shapes counts the long filters of one payer's sessions by their shape. The hub has the same limit,
// but knows neither shared subscriptions nor absent sessions. The zero value has none.
type shapes map[subject.Shape]int

// add counts the subscriptions, or with a sign of -1 takes them off.
func (s *shapes) add(subscriptions []topic.Subscription, sign int) {
	for i := range subscriptions {
		for shape := range subscriptions[i].Patterns.LongShapes() {
			if *s == nil {
				*s = shapes{}
			}
			(*s)[shape] += sign
			if (*s)[shape] == 0 {
				delete(*s, shape)
			}
		}
	}
}

// check returns an error if a change of one session would add a shape too many.
func (s shapes) check(before, after []topic.Subscription) error {
	next := maps.Clone(s)
	next.add(before, -1)
	next.add(after, 1)
	if len(next) > max(len(s), subject.MaxLongShapes) {
		return errShapes
	}
	return nil
}
