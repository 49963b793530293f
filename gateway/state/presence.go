package state

import (
	"errors"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A node holds a lease for as long as it reports in time. Under it are the node's parts of the tallies,
// and its connections' ephemeral values and MQTT sessions. When the lease ends, any node's reports take all of that away.

// MaxPresenceChanges bounds each kind of thing that one entry reports, the values that
// it deletes for ended connections, and all that it takes from ended leases.
const MaxPresenceChanges = 256

// ErrForgotten fails the report of a node whose lease has ended.
var ErrForgotten = fault.Errorf(fault.Conflict, "the node's presence has run out")

// A presenceTable is the nodes' leases, as apply has left them.
type presenceTable struct {
	nodes     map[uint64]*nodePresence
	bySubject map[subject.Subject]*history.Ownership // the owner of each ephemeral value
}

type nodePresence struct {
	until  int64 // or forgetting
	counts [len(tallies)]btree.Map[string, int64]
	values btree.Map[uint64, *btree.Set[subject.Subject]] // by connection; none is empty
}

// forgetting is the end of a lease that can no longer be renewed.
const forgetting = -1

func (p *presenceTable) load(store *history.Store) error {
	p.nodes, p.bySubject = map[uint64]*nodePresence{}, map[subject.Subject]*history.Ownership{}
	return errors.Join(
		store.Presences(func(node uint64, user string, value int64) {
			if user == "" {
				p.nodes[node] = &nodePresence{until: value}
			} else if p.nodes[node] != nil {
				p.nodes[node].counts[users].Set(user, value)
			}
		}),
		store.Watchers(func(node uint64, name string, n int64) { p.restored(node).counts[watchers].Set(name, n) }),
		store.Ownerships(func(name subject.Subject, o history.Ownership) {
			p.restored(o.Node)
			p.link(name, &o)
		}),
	)
}

// restored returns the lease under which something is stored. If a repair has lost that, it counts as ended.
func (p *presenceTable) restored(node uint64) *nodePresence {
	if p.nodes[node] == nil {
		p.nodes[node] = &nodePresence{until: forgetting}
	}
	return p.nodes[node]
}

// held returns a lease, unless it has ended.
func (p *presenceTable) held(node uint64) *nodePresence {
	lease := p.nodes[node]
	if lease == nil || lease.until < 0 {
		return nil
	}
	return lease
}

// LeasesDue returns the time from which a report would find a lease to end, or [message.Never] if there is none.
func (m *Machine) LeasesDue() int64 {
	due := int64(message.Never)
	for _, lease := range m.present.nodes {
		due = min(due, lease.until)
	}
	return due
}
