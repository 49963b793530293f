// Package presence keeps this node's lease, and reports what its connections hold under it: their users,
// the subscriptions that are counted, and their ephemeral values. The state machine adds up the reports of all nodes.
package presence

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
)

const (
	interval  = 100 * time.Millisecond // changes within it may cancel out
	renewal   = 2 * time.Second
	term      = 10 * time.Second
	leaveTime = time.Second // of a shutdown
)

// A Reporter keeps the journal told. One whose node holds nothing has no lease, and reports only to end those of dead nodes.
type Reporter struct {
	journal journal.Journal
	options Options
	due     atomic.Int64 // see [Reporter.Expect]

	reporting chan struct{} // a lock, held from the making of a report until its outcome

	mu       sync.Mutex
	users    users
	watchers watchers
	owners   owners
	lease    lease
	streak   streak
}

type lease struct {
	node    uint64 // zero if none has been asked for
	granted bool
	renewAt int64
}

// Options are what a reporter needs to know of its node.
type Options struct {
	Users  bool        // the node reports its users
	Alone  bool        // it is in no cluster
	Shared func() bool // the journal has reached the shared level
}

// NewReporter returns one that reports to j while it runs. [Reporter.Expect] must follow.
func NewReporter(j journal.Journal, options Options) *Reporter {
	return &Reporter{journal: j, options: options, reporting: make(chan struct{}, 1), users: newUsers(), watchers: newWatchers(), owners: newOwners()}
}

// Expect is told [state.Machine.LeasesDue] after each commit.
func (r *Reporter) Expect(due int64) {
	r.due.Store(due)
}

// Run reports until ctx ends, and then gives the lease up. The journal must run until it has returned.
func (r *Reporter) Run(ctx context.Context) error {
	step := func(ctx context.Context, _ int64) (more bool, _ error) { return r.report(ctx, false) }
	err := task.Task{Name: "report presence", Interval: interval, Step: step}.Repeat(ctx)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
	defer cancel()
	r.leave(last)
	return err
}

// Sweep returns the report of a node that needs no lease, and only takes from those that have ended.
func (r *Reporter) Sweep() entry.Presence {
	now := clock.Millis()
	return entry.Presence{Node: newNode(), First: true, Last: true, Time: now, Until: now + term.Milliseconds(), Alone: r.options.Alone, Lenient: !r.options.Alone}
}

func newNode() uint64 {
	return max(1, rand.Uint64())
}

// leave spares the other nodes the wait for the end of the lease. What ctx leaves no time for, later reports finish.
func (r *Reporter) leave(ctx context.Context) {
	r.mu.Lock()
	e := r.Sweep()
	e.Node, r.lease = r.lease.node, lease{}
	r.mu.Unlock()
	for more := e.Node != 0 && r.options.Shared(); more; e = r.Sweep() {
		outcome, _ := journal.Commit(ctx, r.journal, e) // after a failure the lease runs out
		more = outcome.Unfinished
	}
}

// report proposes one entry if there is cause, and reports whether another should follow at once.
func (r *Reporter) report(ctx context.Context, wantLease bool) (more bool, _ error) {
	select {
	case r.reporting <- struct{}{}:
		defer func() { <-r.reporting }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	e, needed := r.next(clock.Millis(), r.options.Shared(), wantLease)
	if !needed {
		return false, nil
	}
	outcome, err := journal.Commit(ctx, r.journal, e)
	switch {
	case errors.Is(err, state.ErrForgotten):
		for o := range r.startOver() {
			o.lost(state.ErrOwnerLost)
		}
		return true, nil
	case err != nil:
		r.putBack(e)
		return false, err
	}
	r.confirm(e, outcome.Changed, clock.Millis())
	return outcome.Unfinished || outcome.Changed < len(e.Ended) || max(len(e.Connections), len(e.Watchers), len(e.Ended)) == state.MaxPresenceChanges, nil
}

// next takes the changes for a report.
func (r *Reporter) next(now int64, shared, wantLease bool) (e entry.Presence, needed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e = entry.Presence{Time: now, Until: now + term.Milliseconds(), Alone: r.options.Alone, Connections: r.users.take()}
	if shared {
		e.Watchers, e.Ended = r.watchers.take(time.Now()), r.owners.peekEnded()
		e.Lenient = !e.Alone && !r.streak.long(now)
	}
	news := len(e.Connections)+len(e.Watchers)+len(e.Ended) > 0 || wantLease && !r.lease.granted
	holds := news || r.options.Users || r.watchers.any() || r.owners.any()
	renews := r.lease.node != 0 && now >= r.lease.renewAt
	suspects := now >= r.due.Load()-grace.Milliseconds() // from now on it needs a streak, to end that lease in time
	if !news && (e.Alone || !renews && !suspects) {
		return e, false
	}

	if r.lease.node == 0 {
		r.lease.node = newNode()
	}
	e.Node, e.First, e.Last = r.lease.node, !r.lease.granted, shared && !holds
	if e.Last {
		r.lease = lease{}
	}
	return e, true
}

// confirm notes that e has been applied, and has seen so many of its ended connections off.
func (r *Reporter) confirm(e entry.Presence, ended int, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owners.dropEnded(ended)
	r.streak.add(now)
	if r.lease.node == e.Node {
		r.lease.granted, r.lease.renewAt = true, e.Time+renewal.Milliseconds()
	}
}

// putBack has the next report say again what e said, since its outcome is unknown.
func (r *Reporter) putBack(e entry.Presence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for user := range e.Connections {
		r.users.resend(user)
	}
	for name := range e.Watchers {
		r.watchers.resend(name)
	}
}

// startOver follows the loss of the lease. The counts are reported again under a new one. The values
// are gone, and it returns their owners.
func (r *Reporter) startOver() map[*Owner]struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	for user := range r.users.connections {
		r.users.resend(user)
	}
	for name := range r.watchers.counts {
		r.watchers.resend(name)
	}
	lost := r.owners.open
	r.lease, r.owners = lease{}, newOwners()
	return lost
}
