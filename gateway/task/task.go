// Package task repeats the background work of a gateway, a bounded step at a time.
package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/clock"
)

// A Task is work that is repeated at an interval.
type Task struct {
	Name     string
	Interval time.Duration
	Step     Step
}

// A Step does a bounded piece of a task, and reports whether the next should follow at once.
type Step func(ctx context.Context, now int64) (more bool, err error)

// Repeat runs t until ctx ends or a step fails.
func (t Task) Repeat(ctx context.Context) error {
	ticker := time.NewTicker(t.Interval)
	defer ticker.Stop()
	for more := false; ctx.Err() == nil; {
		if !more {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return nil
			}
		}
		var err error
		more, err = t.Step(ctx, clock.Millis())
		if err != nil && !errors.Is(err, journal.ErrStopped) && !errors.Is(err, context.Canceled) {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	return nil
}
