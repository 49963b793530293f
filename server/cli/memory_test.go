package cli

import (
	"testing"
	"time"
)

func TestMemoryIsHandedBackOnlyWhenQuietAndSeldom(t *testing.T) {
	now := heap{at: time.Unix(1e9, 0), live: 100 << 20, held: 100 << 20}
	state := thrift{last: now}
	for i, step := range []struct {
		seconds, megabytes int
		collect, release   bool
	}{
		{1, 0, false, false}, // nothing to hand back
		{1, 200, false, false},
		{1, 0, true, true},
		{1, 200, false, false},
		{1, 0, true, false}, // too soon
		{60, 30, true, true},
		{60, 20, false, false},
		{60, 10, true, false},
	} {
		added := uint64(step.megabytes) << 20
		now.at, now.held, now.allocated = now.at.Add(time.Duration(step.seconds)*time.Second), now.held+added, now.allocated+added
		if collect, release := state.step(now); collect != step.collect || release != step.release {
			t.Errorf("step %d: got %t and %t, want %t and %t", i, collect, release, step.collect, step.release)
		}
		if step.collect {
			now.held = now.live
		}
	}
}
