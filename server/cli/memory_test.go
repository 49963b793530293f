package cli

import (
	"testing"
	"time"
)

func TestMemoryIsHandedBackOnlyWhenQuietAndSeldom(t *testing.T) {
	now := heap{at: time.Unix(1e9, 0), live: 100 << 20}
	state := thrift{last: now}
	for i, step := range []struct {
		seconds, megabytes int
		percent            int
		release            bool
	}{
		{1, 0, quietPercent, false}, // nothing to hand back
		{1, 200, busyPercent, false},
		{1, 0, quietPercent, true},
		{1, 200, busyPercent, false},
		{1, 0, quietPercent, false}, // too soon
		{60, 30, quietPercent, true},
		{60, 30, quietPercent, false},
	} {
		now.at, now.allocated = now.at.Add(time.Duration(step.seconds)*time.Second), now.allocated+uint64(step.megabytes)<<20
		if percent, release := state.step(now); percent != step.percent || release != step.release {
			t.Errorf("step %d: got %d and %t, want %d and %t", i, percent, release, step.percent, step.release)
		}
	}
}
