package webhook

import (
	"testing"
	"time"
)

func TestRetryAfterIsNeverShortened(t *testing.T) {
	for value, want := range map[string]time.Duration{"2": 2 * time.Second, "2.0": 2 * time.Second, "2.5": 3 * time.Second, "0.1": time.Second, "": 0, "soon": 0} {
		if got := retryAfter(value, time.Now()); got != want {
			t.Errorf("%q is %s, want %s", value, got, want)
		}
	}
}
