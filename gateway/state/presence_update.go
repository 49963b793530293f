package state

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A presenceUpdate is a node's [entry.Presence] while it is applied.
type presenceUpdate struct {
	*group
	time int64 // the entry's own
	now  int64
	left int // how many more things this part of it may take away
}

func (u *presenceUpdate) apply(e entry.Presence) (outcome entry.Outcome) {
	nodes := u.present.nodes
	if nodes[e.Node] == nil && e.First {
		nodes[e.Node] = new(nodePresence)
	}
	own := u.present.held(e.Node)
	if own == nil {
		return entry.Outcome{Err: ErrForgotten}
	}
	u.time, u.now = e.Time, u.batch.Stamp(e.Time)
	u.spare = spareTrims
	own.until = e.Until
	u.batch.SetPresence(e.Node, "", e.Until)
	for _, user := range slices.Sorted(maps.Keys(e.Connections)) {
		u.setCount(users, e.Node, user, int64(e.Connections[user]))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Watchers)) {
		u.setCount(watchers, e.Node, string(name), int64(e.Watchers[name]))
	}
	u.left = MaxPresenceChanges
	for outcome.Changed < len(e.Ended) && u.endConnection(own, e.Ended[outcome.Changed]) {
		outcome.Changed++
	}

	u.left = MaxPresenceChanges
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		ended := e.Alone || nodes[node].until == forgetting || nodes[node].until <= e.Time && !e.Lenient
		if node == e.Node {
			ended = e.Last
		}
		if ended && !u.endLease(node) {
			outcome.Unfinished = true
		}
	}
	return outcome
}

// endLease takes away what a lease holds, for as long as work is left, and reports whether that was all.
func (u *presenceUpdate) endLease(node uint64) (done bool) {
	lease := u.present.nodes[node]
	for kind := range lease.counts {
		for counts := &lease.counts[kind]; u.left > 0 && counts.Len() > 0; u.left-- {
			name, _, _ := counts.Min()
			u.setCount(kind, node, name, 0)
		}
	}
	for u.left > 0 && lease.values.Len() > 0 {
		connection, _, _ := lease.values.Min()
		u.endConnection(lease, connection)
	}
	lease.until = forgetting
	detached := u.sessions.EndLease(forSessions{u.group}, node, u.time)
	done = detached && lease.counts[users].Len()+lease.counts[watchers].Len()+lease.values.Len() == 0
	if done {
		lease.until = 0
		delete(u.present.nodes, node)
	}
	u.batch.SetPresence(node, "", lease.until)
	return done
}

// endConnection deletes a connection's values for as long as work is left, and reports whether that was all.
func (u *presenceUpdate) endConnection(lease *nodePresence, connection uint64) (done bool) {
	values, ok := lease.values.Get(connection)
	if !ok {
		return true
	}
	for ; u.left > 0 && values.Len() > 0; u.left-- {
		name, _ := values.Min()
		u.deleteOwned(name)
	}
	return values.Len() == 0
}

func (u *presenceUpdate) deleteOwned(name subject.Subject) {
	o := u.present.bySubject[name]
	u.clearCondemned(name) // or the deletion would bring an erased name back into history
	u.owners.disown(name)
	current, ok := u.values.stamp(name)
	if !ok || message.Expired(current.ExpiresAt, u.now) {
		return
	}
	u.owners.forgetKey(o)
	u.add(&entry.Item{
		Message:    message.Message{Subject: name, Retained: true, Deleted: true, Lapsed: !o.Job, Rank: o.Rank, Publisher: o.Publisher, Grant: o.Grant},
		Guaranteed: u.keepsHistory(), MaxMessages: o.MaxMessages,
	}, u.now)
}
