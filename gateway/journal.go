package gateway

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/internal/entry"
)

// A Journal puts entries in one order. It is all that differs between a single node and a cluster.
type Journal interface {
	// Append accepts e, and waits only if too much is accepted already. Entries that one
	// goroutine appends keep their order. Unless Append fails, done is called exactly once,
	// when this node has applied e or never will; it must not block.
	Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error

	// Run passes the entries to apply, in order and a group at a time, until ctx ends and
	// all that were accepted are answered, or until apply fails.
	Run(ctx context.Context, apply Apply) error
}

// Apply changes the state by a group of entries and returns the outcome of each.
// How entries are split into groups makes no difference to the state.
type Apply func(group []entry.Entry) ([]entry.Outcome, error)

// Bounds of the local journal.
const (
	waitingBytes = 64 << 20 // accepted and not yet applied
	groupBytes   = 2 << 20  // a group ends at the first entry that reaches this
)

// localJournal is a queue with group commit: whatever arrives during one sync shares the next.
type localJournal struct {
	room    *semaphore.Weighted
	arrived chan struct{}

	mu      sync.Mutex
	waiting []proposal
	closed  bool
}

type proposal struct {
	entry entry.Entry
	size  int64
	done  func(entry.Outcome)
}

// NewLocalJournal returns the journal of a single node.
func NewLocalJournal() Journal {
	return &localJournal{room: semaphore.NewWeighted(waitingBytes), arrived: make(chan struct{}, 1)}
}

func (j *localJournal) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	size := min(e.Size(), waitingBytes)
	if err := j.room.Acquire(ctx, size); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		j.room.Release(size)
		return errStopped
	}
	j.waiting = append(j.waiting, proposal{entry: e, size: size, done: done})
	select {
	case j.arrived <- struct{}{}:
	default:
	}
	return nil
}

func (j *localJournal) Run(ctx context.Context, apply Apply) (failure error) {
	for last := false; !last; {
		if failure == nil {
			select {
			case <-j.arrived:
			case <-ctx.Done():
			}
		}
		last = failure != nil || ctx.Err() != nil

		j.mu.Lock()
		waiting := j.waiting
		j.waiting, j.closed = nil, last
		j.mu.Unlock()

		for len(waiting) > 0 {
			group, size := firstGroup(waiting)
			var outcomes []entry.Outcome
			if failure == nil {
				outcomes, failure = apply(group)
			}
			for i := range group {
				if failure == nil {
					waiting[i].done(outcomes[i])
				} else {
					waiting[i].done(entry.Outcome{Err: errStopped})
				}
			}
			clear(waiting[:len(group)])
			waiting = waiting[len(group):]
			j.room.Release(size)
		}
	}
	return failure
}

func firstGroup(waiting []proposal) (group []entry.Entry, size int64) {
	for _, p := range waiting {
		group = append(group, p.entry)
		if size += p.size; size >= groupBytes {
			break
		}
	}
	return group, size
}
