package wire

import (
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// UnitOfDate names the unit in which a count since 1970 comes nearest to the present.
func UnitOfDate(count float64) string {
	switch {
	case count < 1e11:
		return "seconds"
	case count < 1e14:
		return "milliseconds"
	case count < 1e17:
		return "microseconds"
	default:
		return "nanoseconds"
	}
}

func (f field) wrongUnit(count float64) error {
	return fault.Errorf(fault.BadRequest, "%q is %.30s, which looks like %s; give it in milliseconds since 1970", f.name, f.value, UnitOfDate(count))
}

// checkUnit refuses a number that counts something finer than milliseconds. The largest
// time and the largest integer of JavaScript pass, since they can only mean "never".
func (f field) checkUnit() error {
	const lastJavaScriptDate = 8.64e15
	count, _ := strconv.ParseFloat(string(f.value), 64) // zero for what is no number
	if count > message.Never && (count < lastJavaScriptDate || count > maxInteger) {
		return f.wrongUnit(count)
	}
	return nil
}

// time reads a deadline, as milliseconds since 1970. One in seconds has long passed, and is refused for that.
func (f field) time(into *int64) (err error) {
	if err := f.checkUnit(); err != nil {
		return err
	}
	if *into, err = f.integer(1, maxInteger); err == nil {
		return nil
	}
	var text string
	if f.text(&text) == nil {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			*into = max(1, t.UnixMilli())
			return nil
		}
	}
	return f.invalid("whole milliseconds since 1970, or a time such as 2026-01-31T12:00:00Z")
}

// since reads a moment in the past, or an age, as milliseconds since 1970.
func (f field) since(into *int64) error {
	if err := f.checkUnit(); err != nil {
		return err
	}
	if ms, err := f.integer(0, maxInteger); err == nil {
		if ms >= 1e9 && ms < 1e10 { // as seconds, the years 2001 to 2286
			return f.wrongUnit(float64(ms))
		}
		*into = ms
	} else if t, err := time.Parse(time.RFC3339, string(f.value)); err == nil {
		*into = t.UnixMilli()
	} else if ago, err := time.ParseDuration(string(f.value)); err == nil && ago > 0 {
		*into = clock.Now().Add(-ago).UnixMilli()
	} else {
		return f.invalid("milliseconds since 1970, a time such as 2026-01-31T12:00:00Z (write + as %2B), or an age such as 15m")
	}
	return nil
}
