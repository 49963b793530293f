package duration

import (
	"testing"
	"time"
)

func TestDurationsTakeDaysAndNeedAUnit(t *testing.T) {
	const refused = 0
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "7d": 7 * day, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour,
		"": refused, "0": refused, "0d": refused, "60": refused, "1d12": refused, "-1h": refused, "-1d": refused,
		"d": refused, "1.2.3d": refused, "1w": refused, "7 days": refused, "999999d": refused,
	} {
		if got, err := Parse(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
}
