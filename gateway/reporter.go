package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
)

const (
	presenceInterval = 100 * time.Millisecond // changes within it may cancel out
	presenceRenewal  = 2 * time.Second
	presenceTerm     = 10 * time.Second
)

// A reporter keeps the journal told of this node's users.
type reporter struct {
	gateway *Gateway

	mu          sync.Mutex
	connections map[string]int
	changed     map[string]struct{}

	// Its chore only.
	node   uint64 // zero until its first report has been applied
	due    int64  // of the next report, even if nothing changes
	others bool   // other nodes have reported, and may have to be forgotten
}

// Present is told each change in the number of a user's connections to this node.
func (g *Gateway) Present(user string, connections int) {
	if !g.config.Presence {
		return
	}
	r := g.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.connections[user], r.changed[user] = connections, struct{}{}; connections == 0 {
		delete(r.connections, user)
	}
}

func (r *reporter) take() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	changes := map[string]int{}
	for user := range r.changed {
		if len(changes) == presenceStep {
			break
		}
		changes[user] = r.connections[user]
		delete(r.changed, user)
	}
	return changes
}

// step runs with presence off too, for as long as an earlier run has left users to forget.
func (r *reporter) step(ctx context.Context, now int64) (more bool, err error) {
	g := r.gateway
	e := entry.Presence{Node: r.node, Time: now, Until: now + presenceTerm.Milliseconds(), Alone: !g.config.Cluster.Enabled(), Connections: r.take()}
	renews := r.others || !e.Alone && g.config.Presence
	if len(e.Connections) == 0 && (!renews || now < r.due) {
		return false, nil
	}
	if e.First = r.node == 0; e.First {
		e.Node = max(1, rand.Uint64())
	}

	outcome, err := g.commit(ctx, e)
	if err != nil {
		r.startOver()
		if errors.Is(err, errForgotten) {
			return true, nil
		}
		return false, err
	}
	r.node, r.others, r.due = e.Node, outcome.Changed > 0, now+presenceRenewal.Milliseconds()
	if outcome.Unfinished {
		r.due = 0
	}
	return outcome.Unfinished || len(e.Connections) == presenceStep, nil
}

// startOver reports everything again, as a new node. The old one runs out.
func (r *reporter) startOver() {
	r.node, r.due, r.others = 0, 0, true
	r.mu.Lock()
	defer r.mu.Unlock()
	for user := range r.connections {
		r.changed[user] = struct{}{}
	}
}
