package gateway

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// Each node reports its own users' connections. Apply adds them up, and publishes each total that changes.
const (
	presenceInterval = 100 * time.Millisecond // changes within it may cancel out
	presenceRenewal  = 2 * time.Second
	presenceTerm     = 10 * time.Second
	presenceStep     = 256 // users in one entry
)

var errForgotten = protocol.Errorf(protocol.Conflict, "the node's presence has run out")

// attendance is what the nodes have reported, as apply has left it.
type attendance map[uint64]*attendee

type attendee struct {
	until int64 // negative once it is being forgotten
	users btree.Map[string, int]
}

func (a attendance) restore(node uint64, user string, value int64) {
	if user == "" {
		a[node] = &attendee{until: value}
	} else if a[node] != nil {
		a[node].users.Set(user, int(value))
	}
}

// presence applies e. The outcome's Changed is how many other nodes there are.
func (g *group) presence(e entry.Presence) (outcome entry.Outcome) {
	own := g.attendance[e.Node]
	if own == nil && e.First {
		own = new(attendee)
		g.attendance[e.Node] = own
	}
	if own == nil || own.until < 0 {
		return entry.Outcome{Err: errForgotten}
	}
	now := g.batch.Stamp(e.Time)
	own.until = e.Until
	g.batch.SetPresence(e.Node, "", e.Until)
	for _, user := range slices.Sorted(maps.Keys(e.Connections)) {
		g.setConnections(e.Node, user, e.Connections[user], now)
	}

	left := presenceStep
	for _, node := range slices.Sorted(maps.Keys(g.attendance)) {
		other := g.attendance[node]
		if node == e.Node || other.until > e.Time && !e.Alone {
			continue
		}
		for ; left > 0 && other.users.Len() > 0; left-- {
			user, _, _ := other.users.Min()
			g.setConnections(node, user, 0, now)
		}
		if other.until = -1; other.users.Len() == 0 {
			other.until = 0
			delete(g.attendance, node)
		} else {
			outcome.Unfinished = true
		}
		g.batch.SetPresence(node, "", other.until)
	}
	outcome.Changed = len(g.attendance) - 1
	return outcome
}

func (g *group) setConnections(node uint64, user string, connections int, now int64) {
	users := &g.attendance[node].users
	if before, _ := users.Get(user); before == connections {
		return
	}
	if users.Set(user, connections); connections == 0 {
		users.Delete(user)
	}
	g.batch.SetPresence(node, user, int64(connections))

	total := 0
	for _, a := range g.attendance {
		n, _ := a.users.Get(user)
		total += n
	}
	m := message.Message{Subject: subject.Subject("/$presence/" + grant.Segment(user)), Retained: true, Deleted: total == 0}
	if total > 0 {
		m.Data = protocol.Marshal(struct {
			User        string `json:"user"`
			Connections int    `json:"connections"`
		}{user, total})
	}
	g.add(&entry.Item{Message: m, Guaranteed: g.batch.State().Lineage.Delivery == message.Guaranteed}, now)
}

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
