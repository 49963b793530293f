package rights

import (
	"testing"
	"time"
)

func TestBackEndCountsAsDownUntilAMinuteAfterItsLastFailure(t *testing.T) {
	var b backoff
	start := time.Now()
	for i, user := range []string{"a", "b", "c", "a"} {
		b.failed(user, false, start.Add(time.Duration(i)*10*time.Second))
	}
	if before, after := b.downLately(start.Add(89*time.Second)), b.downLately(start.Add(90*time.Second)); !before || after {
		t.Errorf("it is down after 59 s: %t, and after 60 s: %t", before, after)
	}
}
