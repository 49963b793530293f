package state

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Each node reports its own users' connections. Apply adds them up, and publishes each total that changes.

// MaxPresenceUsers bounds the users that one entry reports, and those that it forgets.
const MaxPresenceUsers = 256

// ErrForgotten fails the report of a node whose earlier reports have run out.
var ErrForgotten = fault.Errorf(fault.Conflict, "the node's presence has run out")

// A presenceTable is what the nodes have reported, as apply has left it.
type presenceTable map[uint64]*nodePresence

type nodePresence struct {
	until int64 // negative once it is being forgotten
	users btree.Map[string, int]
}

func (a presenceTable) restore(node uint64, user string, value int64) {
	if user == "" {
		a[node] = &nodePresence{until: value}
	} else if a[node] != nil {
		a[node].users.Set(user, int(value))
	}
}

// presence applies e. The outcome's Changed is how many other nodes there are.
func (g *group) presence(e entry.Presence) (outcome entry.Outcome) {
	own := g.nodes[e.Node]
	if own == nil && e.First {
		own = new(nodePresence)
		g.nodes[e.Node] = own
	}
	if own == nil || own.until < 0 {
		return entry.Outcome{Err: ErrForgotten}
	}
	now := g.batch.Stamp(e.Time)
	own.until = e.Until
	g.batch.SetPresence(e.Node, "", e.Until)
	for _, user := range slices.Sorted(maps.Keys(e.Connections)) {
		g.setConnections(e.Node, user, e.Connections[user], now)
	}

	left := MaxPresenceUsers
	for _, node := range slices.Sorted(maps.Keys(g.nodes)) {
		other := g.nodes[node]
		if node == e.Node || other.until > e.Time && !e.Alone {
			continue
		}
		for ; left > 0 && other.users.Len() > 0; left-- {
			user, _, _ := other.users.Min()
			g.setConnections(node, user, 0, now)
		}
		other.until = -1
		if other.users.Len() == 0 {
			other.until = 0
			delete(g.nodes, node)
		} else {
			outcome.Unfinished = true
		}
		g.batch.SetPresence(node, "", other.until)
	}
	outcome.Changed = len(g.nodes) - 1
	return outcome
}

func (g *group) setConnections(node uint64, user string, connections int, now int64) {
	users := &g.nodes[node].users
	if before, _ := users.Get(user); before == connections {
		return
	}
	users.Set(user, connections)
	if connections == 0 {
		users.Delete(user)
	}
	g.batch.SetPresence(node, user, int64(connections))

	total := 0
	for _, a := range g.nodes {
		n, _ := a.users.Get(user)
		total += n
	}
	m := message.Message{Subject: subject.Subject("/$presence/" + grant.Segment(user)), Retained: true, Deleted: total == 0}
	if total > 0 {
		m.Data, _ = json.Marshal(struct { // a string and a number cannot fail
			User        string `json:"user"`
			Connections int    `json:"connections"`
		}{user, total}, jsontext.AllowInvalidUTF8(true))
	}
	g.add(&entry.Item{Message: m, Guaranteed: g.batch.State().Lineage.Delivery == message.Guaranteed}, now)
}
