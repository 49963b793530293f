//go:build linux

package main

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
)

const (
	steadySubject  = "/steady"
	steadyRate     = 50 // messages a second
	steadyInterval = time.Second / steadyRate
)

// steady is the pace of one publisher that goes on for as long as a fault
// takes. It does not make up for a pause, and remembers the longest.
type steady struct {
	mu       sync.Mutex // guards the rest
	stopped  bool
	answered int
	answerAt time.Time // of the latest answer
	due      time.Time // of the next message
	longest  time.Duration
}

func (s *steady) begin(time.Time)               {}
func (s *steady) observe(load.Stamp, time.Time) {}

// A turn begins when the message before it has been answered.
func (s *steady) turn(ctx context.Context, next load.Stamp) bool {
	rest, more := s.record(next.Counter, time.Now())
	return more && sleep(ctx, rest) == nil
}

// record notes that so many messages were answered by now, and returns the wait for the next.
func (s *steady) record(answered int, now time.Time) (rest time.Duration, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if answered > 1 {
		s.longest = max(s.longest, now.Sub(s.answerAt))
	}
	s.answered, s.answerAt = answered, now
	if s.due = s.due.Add(steadyInterval); s.due.Before(now) {
		s.due = now
	}
	return s.due.Sub(now), !s.stopped
}

func (s *steady) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.answered
}

func (s *steady) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
}

// proceed waits until half a second's worth of further messages is answered.
func (s *steady) proceed(ctx context.Context) error {
	want := s.count() + steadyRate/2
	return poll(ctx, "publishes to be answered", func() (bool, error) { return s.count() >= want, nil })
}

// publishThrough publishes guaranteed messages from before a fault until after
// it. It returns their number, and the longest time between two answers.
func publishThrough(ctx context.Context, addr string, fault func(context.Context) error) (sent int, pause time.Duration, err error) {
	publisher, err := load.NewPublisher(ctx, load.At(addr), 0, load.Batch{Subject: steadySubject, QoS: guaranteed})
	if err != nil {
		return 0, 0, err
	}
	defer publisher.Close()

	var s steady
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return publishers{publisher}.publish(ctx, &s) })
	group.Go(func() error {
		defer s.stop()
		for _, step := range []func(context.Context) error{s.proceed, fault, s.proceed} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	err = group.Wait()
	return s.answered, s.longest, err
}
