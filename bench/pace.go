//go:build linux

package main

import (
	"context"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/tidegate/tidegate/bench/internal/load"
)

// A pace decides when messages are published.
type pace interface {
	// begin is called once, just before the first turn.
	begin(now time.Time)
	// turn waits until the message is to be published, or reports that its
	// publisher is finished.
	turn(context.Context, load.Stamp) (more bool)
	// observe is told of every delivery.
	observe(load.Stamp, time.Time)
}

// flatOut publishes each message as soon as the one before it was answered.
type flatOut struct {
	duration time.Duration
	end      time.Time
}

func (f *flatOut) begin(now time.Time)           { f.end = now.Add(f.duration) }
func (f *flatOut) observe(load.Stamp, time.Time) {}

func (f *flatOut) turn(_ context.Context, s load.Stamp) bool {
	return s.Counter == 0 || time.Now().Before(f.end)
}

// fixedCount publishes flat out until each publisher has sent so many messages.
type fixedCount int

func (fixedCount) begin(time.Time)                             {}
func (fixedCount) observe(load.Stamp, time.Time)               {}
func (n fixedCount) turn(_ context.Context, s load.Stamp) bool { return s.Counter < int(n) }

// lateAfter is the latency beyond which a server has not kept up.
const lateAfter = time.Second

// A schedule spaces messages evenly and deals them to the publishers in turn.
// Latency counts from the scheduled time, not from the sending, so a server
// that holds up its publishers is charged for their wait.
type schedule struct {
	rate       int
	publishers int
	duration   time.Duration
	exact      bool // spin through the last of each wait, since a timer can be a millisecond late

	mu        sync.Mutex // guards the rest
	start     time.Time
	latencies *hdrhistogram.Histogram // microseconds
}

func newSchedule(rate, publishers int, duration time.Duration) *schedule {
	return &schedule{
		rate:       rate,
		publishers: publishers,
		duration:   duration,
		latencies:  hdrhistogram.New(1, time.Hour.Microseconds(), 3),
	}
}

// offset returns how long after the start a message is due.
func (s *schedule) offset(stamp load.Stamp) time.Duration {
	index := stamp.Counter*s.publishers + stamp.Publisher
	return time.Duration(index) * time.Second / time.Duration(s.rate)
}

// messages returns how many are due within the duration.
func (s *schedule) messages() int64 {
	return int64((s.duration*time.Duration(s.rate) + time.Second - 1) / time.Second)
}

func (s *schedule) begin(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start = now
}

// turn gives up on the rest of the schedule once all of it is late.
func (s *schedule) turn(ctx context.Context, stamp load.Stamp) bool {
	s.mu.Lock()
	start := s.start
	s.mu.Unlock()

	offset, elapsed := s.offset(stamp), time.Since(start)
	if offset >= s.duration || elapsed >= s.duration+lateAfter {
		return false
	}
	if !s.exact {
		return sleep(ctx, offset-elapsed) == nil
	}
	err := sleep(ctx, offset-elapsed-2*time.Millisecond)
	for err == nil && time.Since(start) < offset {
		err = context.Cause(ctx)
	}
	return err == nil
}

func (s *schedule) observe(stamp load.Stamp, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	latency := min(max(at.Sub(s.start)-s.offset(stamp), 0), time.Hour)
	_ = s.latencies.RecordValue(latency.Microseconds()) // Within its range.
}

// latency returns a percentile, up to 100, of all deliveries so far.
func (s *schedule) latency(percentile float64) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(s.latencies.ValueAtPercentile(percentile)) * time.Microsecond
}

// kept reports whether, with sent messages delivered, all were and none late.
func (s *schedule) kept(sent int64) bool {
	return sent == s.messages() && s.latency(100) <= lateAfter
}
