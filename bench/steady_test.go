//go:build linux

package main

import (
	"testing"
	"time"
)

func TestSteadyRemembersAPauseAndDoesNotMakeUpForIt(t *testing.T) {
	const ms = time.Millisecond
	var s steady
	start := time.Now()
	for answered, step := range []struct{ at, rest time.Duration }{
		{0, 0},
		{9000 * ms, 0}, // A slow first answer is no pause between two.
		{9002 * ms, steadyInterval - 2*ms},
		{14002 * ms, 0},
		{14003 * ms, steadyInterval - ms},
	} {
		if rest, more := s.record(answered, start.Add(step.at)); rest != step.rest || !more {
			t.Errorf("after %d answers: rest %v, more %t; want %v", answered, rest, more, step.rest)
		}
	}
	if s.longest != 5*time.Second {
		t.Errorf("the longest pause is %v, want 5s", s.longest)
	}
}
