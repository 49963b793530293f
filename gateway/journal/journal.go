// Package journal puts entries in one order and tells whoever proposed each its outcome.
// It has the interface, the queue that gathers entries into groups, and the journal of a single node.
package journal

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

// A Journal puts entries in one order. It is all that differs between a single node and a cluster.
type Journal interface {
	// Append accepts e, and waits only if its payer has too much accepted already. The entries that one
	// goroutine appends for one payer keep their order, except that an [entry.Urgent] may pass those that are not.
	// Unless Append fails, done is called exactly once, when this node has applied e or never will; it must not block.
	Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error

	// Sync returns once this node has applied every entry that any node had answered before the call.
	Sync(ctx context.Context) error

	// Held returns the bytes of each payer's entries that are accepted and not yet answered.
	Held() map[fair.Payer]int64

	// Run passes the entries to apply, in order and a group at a time, until ctx ends and
	// all that were accepted are answered, or until the journal or apply fails.
	Run(ctx context.Context, apply Apply) error
}

// Apply changes the state by a group of entries and returns the outcome of each.
// How entries are split into groups makes no difference to the state, except at the first feature
// level and in the group that leaves it. So a replicated journal gives all nodes the same groups.
type Apply func(group []entry.Entry) ([]entry.Outcome, error)

// Commit passes e through j and waits for its outcome. If ctx ends first, e may still take effect.
func Commit(ctx context.Context, j Journal, e entry.Entry) (entry.Outcome, error) {
	answer := NewAnswer()
	if err := j.Append(ctx, e, answer.Give); err != nil {
		return entry.Outcome{}, err
	}
	return answer.Wait(ctx)
}

// An Answer is the outcome of one entry, for whoever waits for it.
type Answer chan entry.Outcome

// NewAnswer returns one that has yet to be given.
func NewAnswer() Answer {
	return make(Answer, 1)
}

// Give is the done of [Journal.Append].
func (a Answer) Give(o entry.Outcome) {
	a <- o
}

// Wait returns the outcome and its error, unless ctx ends first.
func (a Answer) Wait(ctx context.Context) (entry.Outcome, error) {
	select {
	case outcome := <-a:
		return outcome, outcome.Err
	case <-ctx.Done():
		return entry.Outcome{}, ctx.Err()
	}
}

// CommitAll is Commit for entries that may share a group. It returns the first error of an outcome.
func CommitAll[E entry.Entry](ctx context.Context, j Journal, entries []E) (err error) {
	done := make(chan error, len(entries))
	for _, e := range entries {
		if err := j.Append(ctx, e, func(o entry.Outcome) { done <- o.Err }); err != nil {
			return err
		}
	}
	for range entries {
		select {
		case failure := <-done:
			err = cmp.Or(err, failure)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// ErrStopped is the outcome of an entry that the journal has given up on.
var ErrStopped = fault.Errorf(fault.Unavailable, "the server is stopping or has lost its cluster, so the outcome is unknown; retry shortly, with the same idempotency key if there was one")

// Replicated is what a cluster's journal can do for erasures.
type Replicated interface {
	// Node returns this node's name among the members.
	Node() string

	// Position returns a place in the stream that no entry which this node has applied is past.
	Position() uint64

	// Forgotten returns the position through which the stream holds nothing any more.
	Forgotten(ctx context.Context) (through uint64, err error)

	// Checkpoints returns the directories of the copies of the store that peers are taking.
	Checkpoints() []string

	// Stale reports whether this node has been out of touch for so long that an erasure may not have waited for it.
	Stale() bool

	// AwaitErasure returns once no other node can serve what an erasure has removed from this one.
	AwaitErasure(ctx context.Context, number uint64) error
}
