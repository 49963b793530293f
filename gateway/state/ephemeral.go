package state

import (
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// An ephemeral value is a snapshot that a connection owns. Whatever next changes the snapshot replaces the ownership.

// ErrOwnerLost is for a connection that has outlived its node's lease, and with that its ephemeral values.
var ErrOwnerLost = fault.Errorf(fault.Unavailable,
	"this node was out of touch with its cluster for so long that this connection's ephemeral values are deleted; reconnect, and publish them again")

// checkOwner returns why e must fail, if it must. All the ephemeral items of an entry have the same owner.
func (g *group) checkOwner(e entry.Publish, keys map[entry.Digest]*keyUse) error {
	var gained map[subject.Subject]struct{}
	for i := range e.Items {
		it := &e.Items[i]
		if it.Owner == nil {
			continue
		}
		lease, name := g.present.held(it.Owner.Node), it.Message.Subject
		if lease == nil {
			return ErrOwnerLost
		}
		if owns(it.Owner, g.present.owners[name]) || it.Key != nil && keys[it.Key.ID].live && !g.takesOver(it) {
			continue
		}
		_, justSet := gained[name]
		switch {
		case justSet:
			continue
		case it.Message.Deleted:
			return fault.AtIndex(i, fault.Errorf(fault.Conflict,
				`this connection does not own the value of %q; to delete it all the same, leave out "ephemeral"`, name))
		case gained == nil:
			gained = map[subject.Subject]struct{}{}
		}
		gained[name] = struct{}{}
		total := len(gained)
		values, ok := lease.values.Get(it.Owner.Connection)
		if ok {
			total += values.Len()
		}
		if total > it.Owner.MaxValues {
			return fault.AtIndex(i, fault.Errorf(fault.TooLarge,
				"that would give this connection more than %d ephemeral values (limits.ephemeral_values); delete some first", it.Owner.MaxValues))
		}
	}
	return nil
}

func owns(owner *message.Owner, o *history.Ownership) bool {
	return o != nil && o.Node == owner.Node && o.Connection == owner.Connection
}

// takesOver reports whether a repeat makes its connection the owner. The value must still be the one that its key has
// published. The older connection never takes it, since its own attempt may be the one that arrives second.
func (g *group) takesOver(it *entry.Item) bool {
	o := g.present.owners[it.Message.Subject]
	return it.Owner != nil && o != nil && o.Key == it.Key.ID && o.Since <= it.Owner.Since
}

// setOwner notes that an item has become its subject's snapshot, or has deleted that. It stores
// nothing while one connection updates its value without keys, so a cursor costs Pebble no write.
func (g *group) setOwner(it *entry.Item) {
	m := &it.Message
	if it.Owner == nil || m.Deleted {
		g.disown(m.Subject)
		return
	}
	before := g.present.owners[m.Subject]
	o := history.Ownership{
		Node: it.Owner.Node, Connection: it.Owner.Connection, Since: it.Owner.Since,
		Job: it.Guaranteed || before != nil && before.Job, Rank: m.Rank, MaxMessages: it.MaxMessages, Publisher: m.Publisher, Grant: m.Grant,
	}
	if it.Key != nil {
		o.Key = it.Key.ID
	}
	switch {
	case before != nil && *before == o:
		return
	case owns(it.Owner, before):
		*before = o
	default:
		g.present.unlink(m.Subject)
		g.present.link(m.Subject, new(o))
	}
	g.batch.SetOwnership(m.Subject, o)
}

// disown must follow whatever removes a snapshot other than by [group.add].
func (g *group) disown(name subject.Subject) {
	if g.present.unlink(name) {
		g.batch.RemoveOwnership(name)
	}
}

// endConnection deletes a connection's values for as long as work is left, and reports whether that was all.
func (g *group) endConnection(lease *nodePresence, connection uint64, left *int, now int64) (done bool) {
	values, ok := lease.values.Get(connection)
	if !ok {
		return true
	}
	for ; *left > 0 && values.Len() > 0; *left-- {
		name, _ := values.Min()
		g.deleteOwned(name, now)
	}
	return values.Len() == 0
}

func (g *group) deleteOwned(name subject.Subject, now int64) {
	o := g.present.owners[name]
	g.clearCondemned(name) // or the deletion would bring an erased name back into history
	g.disown(name)
	current, ok := g.snapshot(name)
	if !ok || message.Expired(current.ExpiresAt, now) {
		return
	}
	g.forgetKey(o)
	g.add(&entry.Item{
		Message:    message.Message{Subject: name, Retained: true, Deleted: true, Lapsed: !o.Job, Rank: o.Rank, Publisher: o.Publisher, Grant: o.Grant},
		Guaranteed: g.keepsHistory(), MaxMessages: o.MaxMessages,
	}, now)
}

// giveUp prepares a connection's deletion of its own value, so that it is like the one at the connection's end.
// It leaves a key that the entry has in use.
func (g *group) giveUp(deletion entry.Item, keys map[entry.Digest]*keyUse) *entry.Item {
	o := g.present.owners[deletion.Message.Subject]
	if o != nil && keys[o.Key] == nil {
		g.forgetKey(o)
	}
	deletion.Message.Lapsed = o != nil && !o.Job
	return &deletion
}

// forgetKey removes the idempotency key of a value that goes, so that a repeat from the next connection sets it again.
func (g *group) forgetKey(o *history.Ownership) {
	if o.Key == (entry.Digest{}) {
		return
	}
	key, stored := g.batch.Key(o.Key)
	if stored {
		g.batch.RemoveKey(o.Key, key.Expires)
	}
}

func (p *presenceTable) link(name subject.Subject, o *history.Ownership) {
	p.owners[name] = o
	lease := p.nodes[o.Node]
	values, ok := lease.values.Get(o.Connection)
	if !ok {
		values = new(btree.Set[subject.Subject])
		lease.values.Set(o.Connection, values)
	}
	values.Insert(name)
}

func (p *presenceTable) unlink(name subject.Subject) (wasOwned bool) {
	o := p.owners[name]
	if o == nil {
		return false
	}
	delete(p.owners, name)
	lease := p.nodes[o.Node]
	values, _ := lease.values.Get(o.Connection)
	values.Delete(name)
	if values.Len() == 0 {
		lease.values.Delete(o.Connection)
	}
	return true
}
