package tenant

import "time"

// activity is what a tenant has done lately.
type activity struct {
	used      time.Time
	paidUntil time.Time // when its rate will have made up for all that it has published through this node
	refused   Refusals

	window        int64 // the number of the one that current belongs to
	current, last traffic
}

type traffic struct{ messages, bytes int64 }

// rateWindow is the time over which rates are measured, in milliseconds.
const rateWindow = 10_000

func (a *activity) published(bytes int64, now time.Time) {
	a.used = now
	a.moveWindow(now)
	a.current.messages++
	a.current.bytes += bytes
}

func (a *activity) moveWindow(now time.Time) {
	switch window := now.UnixMilli() / rateWindow; window {
	case a.window:
	case a.window + 1:
		a.window, a.current, a.last = window, traffic{}, a.current
	default:
		a.window, a.current, a.last = window, traffic{}, traffic{}
	}
}

// rates returns the messages and bytes a second, taking the last window's as evenly spread.
func (a *activity) rates(now time.Time) (messages, bytes float64) {
	a.moveWindow(now)
	share := 1 - float64(now.UnixMilli()%rateWindow)/rateWindow
	rate := func(current, last int64) float64 { return (float64(current) + share*float64(last)) * 1000 / rateWindow }
	return rate(a.current.messages, a.last.messages), rate(a.current.bytes, a.last.bytes)
}

// wait returns how long until so many messages fit the rate, which allows a second's worth at once.
// A larger batch passes once nothing is owed, and is made up for afterwards.
func (a *activity) wait(messages, rate int64, now time.Time) time.Duration {
	if rate == 0 || !a.paidUntil.After(now) {
		return 0
	}
	return a.paidUntil.Sub(now) - max(0, time.Second-cost(messages, rate))
}

func (a *activity) spend(messages, rate int64, now time.Time) {
	if rate == 0 {
		return
	}
	if a.paidUntil.Before(now) {
		a.paidUntil = now
	}
	a.paidUntil = a.paidUntil.Add(cost(messages, rate))
}

func cost(messages, rate int64) time.Duration {
	return time.Duration(messages) * time.Second / time.Duration(rate)
}
