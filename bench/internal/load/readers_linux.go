package load

import (
	"context"
	"sync"
	"time"
)

// readers are the goroutines that read a set of sockets, and their first fault.
type readers struct {
	running sync.WaitGroup
	alive   context.Context // its cause is the first fault
	fail    context.CancelCauseFunc
}

func newReaders() *readers {
	r := new(readers)
	r.alive, r.fail = context.WithCancelCause(context.Background())
	return r
}

// until polls a condition. It returns any fault so far, even if the condition holds.
func (r *readers) until(ctx context.Context, condition func() bool) error {
	for !condition() {
		if err := wait(ctx, r, time.After(pollInterval)); err != nil {
			return err
		}
	}
	return context.Cause(r.alive)
}

// wait receives from ready, unless a reader fails or ctx ends first.
func wait[T any](ctx context.Context, r *readers, ready <-chan T) error {
	select {
	case <-ready:
		return nil
	case <-r.alive.Done():
		return context.Cause(r.alive)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
