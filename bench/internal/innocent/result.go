package innocent

import (
	"math"
	"slices"
	"time"
)

// A Result is what the innocent saw.
type Result struct {
	Messages Samples // from publish to delivery
	Visits   Samples
	Refusals Count
	Gaps     Count // messages that never came, and each time that it was told of a loss
}

// A Count is a total, and what it consists of.
type Count struct {
	Total  int
	Detail string
}

// A Sample is one message or visit.
type Sample struct {
	Due     time.Time
	Delay   time.Duration
	Refused bool
}

func (s Sample) open() bool { return s.Delay == 0 && !s.Refused }

// Samples are in no order.
type Samples []Sample

// Percentile returns that of the delays of what was not refused, or zero if all was.
func (all Samples) Percentile(p float64) time.Duration {
	var delays []time.Duration
	for _, s := range all {
		if !s.Refused {
			delays = append(delays, s.Delay)
		}
	}
	if len(delays) == 0 {
		return 0
	}
	slices.Sort(delays)
	return delays[max(1, int(math.Ceil(p*float64(len(delays))/100)))-1]
}

// Between returns the samples that were due from one time up to another.
func (all Samples) Between(from, to time.Time) Samples {
	return slices.DeleteFunc(slices.Clone(all), func(s Sample) bool { return s.Due.Before(from) || !s.Due.Before(to) })
}

// Recovery returns how long after from the first normal second began: one with no refusal, and a p90 within the bound.
// It returns false if no such second ended by to.
func (all Samples) Recovery(from, to time.Time, bound time.Duration) (time.Duration, bool) {
	const step = 100 * time.Millisecond
	for start := from; !start.Add(time.Second).After(to); start = start.Add(step) {
		second := all.Between(start, start.Add(time.Second))
		if len(second) > 0 && second.Percentile(90) <= bound && !slices.ContainsFunc(second, func(s Sample) bool { return s.Refused }) {
			return start.Sub(from), true
		}
	}
	return to.Sub(from), false
}
