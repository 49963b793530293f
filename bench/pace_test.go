//go:build linux

package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
)

func TestLatencyCountsFromTheScheduledTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSchedule(100, 1, time.Second)
		s.begin(time.Now())

		// The first publish takes half a second, and the others no time at all.
		for stamp := (load.Stamp{}); s.turn(t.Context(), stamp); stamp.Counter++ {
			if stamp.Counter == 0 {
				time.Sleep(500 * time.Millisecond)
			}
			s.observe(stamp, time.Now())
		}

		if got := s.latencies.TotalCount(); got != 100 || s.messages() != 100 {
			t.Errorf("sent %d of %d messages, want 100 of 100", got, s.messages())
		}
		for percentile, want := range map[float64]time.Duration{50: 0, 75: 250 * time.Millisecond, 99: 490 * time.Millisecond} {
			if got := s.latency(percentile).Round(time.Millisecond); got != want {
				t.Errorf("p%v = %v, want %v", percentile, got, want)
			}
		}
		if !s.kept(100) || s.kept(99) {
			t.Error("the schedule must count as kept with all 100 messages, and not with 99")
		}
		if s.observe(load.Stamp{}, time.Now().Add(lateAfter)); s.kept(100) {
			t.Error("the schedule counts as kept despite a late delivery")
		}
	})
}
