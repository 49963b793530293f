package gateway

import (
	"context"
	"runtime"

	"github.com/tidegate/tidegate/internal/entry"
)

// A Journal puts entries in one order. It is all that differs between a single node and a cluster.
type Journal interface {
	// Append accepts e, and waits only if too much is accepted already. Entries that one
	// goroutine appends keep their order. Unless Append fails, done is called exactly once,
	// when this node has applied e or never will; it must not block.
	Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error

	// Sync returns once this node has applied every entry that any node had answered before the call.
	Sync(ctx context.Context) error

	// Run passes the entries to apply, in order and a group at a time, until ctx ends and
	// all that were accepted are answered, or until the journal or apply fails.
	Run(ctx context.Context, apply Apply) error
}

// Apply changes the state by a group of entries and returns the outcome of each.
// How entries are split into groups makes no difference to the state, until a group is
// [history.Batch.Crowded] and puts work off. So a replicated journal gives all nodes the same groups.
type Apply func(group []entry.Entry) ([]entry.Outcome, error)

// localJournal is the journal of a single node: a queue, with group commit.
type localJournal struct {
	*Queue
}

func (localJournal) Sync(context.Context) error { return nil }

func (j localJournal) Run(ctx context.Context, apply Apply) error {
	defer j.Abandon()
	for closed := false; ; {
		select {
		case <-j.Arrived():
		case <-ctx.Done():
			j.Close()
			closed = true
		}
		// A publisher hands its processor straight to this goroutine, and a short sync does not give
		// it back. Without this, a busy node with few cores would sync for each publisher in turn.
		runtime.Gosched()
		group := j.Take()
		if group.Empty() && closed {
			return nil
		}
		if group.Empty() {
			continue
		}
		outcomes, err := apply(group.Entries())
		if err != nil {
			group.Fail()
			return err
		}
		group.Answer(outcomes)
	}
}
