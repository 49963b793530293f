package gateway

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// Each node reports its own users' connections. Apply adds them up, and publishes each total that changes.

// presenceStep bounds the users that one entry reports, and those that it forgets.
const presenceStep = 256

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
