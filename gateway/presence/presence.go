// Package presence reports the connections of this node's users to the journal.
// The state machine adds up the reports of all nodes.
package presence

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/internal/entry"
)

const (
	interval = 100 * time.Millisecond // changes within it may cancel out
	renewal  = 2 * time.Second
	term     = 10 * time.Second
)

// A Reporter keeps the journal told of this node's users.
type Reporter struct {
	journal journal.Journal
	options Options

	mu          sync.Mutex
	connections map[string]int
	changed     map[string]struct{}

	// Its task only.
	node   uint64 // zero until its first report has been applied
	due    int64  // of the next report, even if nothing changes
	others bool   // other nodes have reported, and may have to be forgotten
}

// Options are what a reporter needs to know of its node.
type Options struct {
	Enabled bool // the node reports its users
	Alone   bool // it is in no cluster
	Others  bool // the journal holds reports already
}

// NewReporter returns one that reports to j while its task runs.
func NewReporter(j journal.Journal, options Options) *Reporter {
	return &Reporter{journal: j, options: options, connections: map[string]int{}, changed: map[string]struct{}{}, others: options.Others}
}

// Task returns the work that the node must repeat.
func (r *Reporter) Task() task.Task {
	return task.Task{Name: "report presence", Interval: interval, Step: r.step}
}

// Present is told each change in the number of a user's connections to this node.
func (r *Reporter) Present(user string, connections int) {
	if !r.options.Enabled {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connections[user], r.changed[user] = connections, struct{}{}
	if connections == 0 {
		delete(r.connections, user)
	}
}

func (r *Reporter) take() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	changes := map[string]int{}
	for user := range r.changed {
		if len(changes) == state.MaxPresenceUsers {
			break
		}
		changes[user] = r.connections[user]
		delete(r.changed, user)
	}
	return changes
}

// step runs with presence off too, for as long as an earlier run has left users to forget.
func (r *Reporter) step(ctx context.Context, now int64) (more bool, err error) {
	e := entry.Presence{Node: r.node, Time: now, Until: now + term.Milliseconds(), Alone: r.options.Alone, Connections: r.take()}
	renews := r.others || !e.Alone && r.options.Enabled
	if len(e.Connections) == 0 && (!renews || now < r.due) {
		return false, nil
	}
	if r.node == 0 {
		e.First, e.Node = true, max(1, rand.Uint64())
	}

	outcome, err := journal.Commit(ctx, r.journal, e)
	if err != nil {
		r.startOver()
		if errors.Is(err, state.ErrForgotten) {
			return true, nil
		}
		return false, err
	}
	r.node, r.others, r.due = e.Node, outcome.Changed > 0, now+renewal.Milliseconds()
	if outcome.Unfinished {
		r.due = 0
	}
	return outcome.Unfinished || len(e.Connections) == state.MaxPresenceUsers, nil
}

// startOver reports everything again, as a new node. The old one runs out.
func (r *Reporter) startOver() {
	r.node, r.due, r.others = 0, 0, true
	r.mu.Lock()
	defer r.mu.Unlock()
	for user := range r.connections {
		r.changed[user] = struct{}{}
	}
}
