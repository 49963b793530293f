package mqttsession

import (
	"maps"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/topic"
)

// maxLayouts bounds the queues that one payer's sessions can put behind a subject. Nodes must agree on it.
const maxLayouts = 64

var (
	errShapes = fault.Errorf(fault.TooLarge,
		"your sessions' filters of more than %d levels may have their + in %d different sets of places; use fewer, or end them with #", subject.ShortSegments, subject.MaxLongShapes)
	errLayouts = fault.Errorf(fault.TooLarge,
		"your sessions' shared filters, and those at QoS 1 and 2, may have their + and # in %d different sets of places; use fewer", maxLayouts)
)

// shapes counts the filters of one payer's sessions by where they have their wildcards. The zero value has none.
type shapes struct {
	long   counts[subject.Shape] // the hub has the same limit, but knows neither shared subscriptions nor absent sessions
	queued counts[layout]
}

// A layout is what patterns with wildcards have in common, of which only one can select a given subject.
type layout struct {
	shape subject.Shape
	rest  int // the place of its **, or zero
}

func layoutOf(p subject.Pattern) layout {
	if strings.HasSuffix(string(p), "/**") {
		return layout{p.Shape(), strings.Count(string(p), "/")}
	}
	return layout{shape: p.Shape()}
}

type counts[K comparable] map[K]int

func (c *counts[K]) add(key K, n int) {
	if *c == nil {
		*c = counts[K]{}
	}
	(*c)[key] += n
	if (*c)[key] == 0 {
		delete(*c, key)
	}
}

// add counts the subscriptions, or with a sign of -1 takes them off.
func (s *shapes) add(subscriptions []topic.Subscription, sign int) {
	for _, sub := range subscriptions {
		for shape := range sub.Patterns.LongShapes() {
			s.long.add(shape, sign)
		}
		for _, p := range sub.Patterns {
			if queued(sub) && !p.Exact() {
				s.queued.add(layoutOf(p), sign)
			}
		}
	}
}

// check returns an error if a change of one session would add a shape too many.
func (s *shapes) check(before, after []topic.Subscription) error {
	next := shapes{maps.Clone(s.long), maps.Clone(s.queued)}
	next.add(before, -1)
	next.add(after, 1)
	switch {
	case len(next.long) > max(len(s.long), subject.MaxLongShapes):
		return errShapes
	case len(next.queued) > max(len(s.queued), maxLayouts):
		return errLayouts
	}
	return nil
}
