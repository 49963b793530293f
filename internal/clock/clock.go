// Package clock tells the time that messages, keys, tokens and retention go by. It is the
// machine's, unless the process is a node whose cluster has shown the machine to be wrong.
// Timeouts that stay inside the process use package time.
package clock

import (
	"sync/atomic"
	"time"
)

// Tolerance is how far the machine's clock may be from the cluster's and still be used.
const Tolerance = 2 * time.Second

// A Reading is what another clock showed at a moment of this process.
type Reading struct {
	Time  time.Time
	Taken time.Time // from [time.Now], so that setting the machine's clock later does not move it
}

// At returns what that clock shows at another moment of this process.
func (r Reading) At(moment time.Time) time.Time {
	return r.Time.Round(0).Add(moment.Sub(r.Taken))
}

var agreed atomic.Pointer[Reading]

// Follow makes r the cluster's time. With nil, the machine's clock counts again.
func Follow(r *Reading) {
	agreed.Store(r)
}

// Now returns the current time.
func Now() time.Time {
	now := time.Now()
	return now.Add(-offsetAt(now)).Round(0)
}

// Millis returns [Now] in milliseconds since 1970.
func Millis() int64 {
	return Now().UnixMilli()
}

// Until returns the time from [Now] to t.
func Until(t time.Time) time.Duration {
	return t.Sub(Now())
}

// Offset returns how far the machine's clock is ahead of the cluster's, or zero within [Tolerance].
func Offset() time.Duration {
	return offsetAt(time.Now())
}

func offsetAt(now time.Time) time.Duration {
	r := agreed.Load()
	if r == nil {
		return 0
	}
	offset := now.Sub(r.At(now))
	if offset.Abs() <= Tolerance {
		return 0
	}
	return offset
}
