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

// owners keeps the ownerships in memory and in a batch alike.
type owners struct {
	*presenceTable
	batch *history.Batch
}

// check returns why e must fail, if it must. All the ephemeral items of an entry have the same owner.
func (w owners) check(e entry.Publish, keys map[entry.Digest]*keyUse) error {
	var gained map[subject.Subject]struct{}
	for i := range e.Items {
		it := &e.Items[i]
		if it.Owner == nil {
			continue
		}
		lease, name := w.held(it.Owner.Node), it.Message.Subject
		if lease == nil {
			return ErrOwnerLost
		}
		if owns(it.Owner, w.bySubject[name]) || it.Key != nil && keys[it.Key.ID].live && !w.takesOver(it) {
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
func (w owners) takesOver(it *entry.Item) bool {
	o := w.bySubject[it.Message.Subject]
	return it.Owner != nil && o != nil && o.Key == it.Key.ID && o.Since <= it.Owner.Since
}

// set notes that an item has become its subject's snapshot, or has deleted that. It stores
// nothing while one connection updates its value without keys, so a cursor costs Pebble no write.
func (w owners) set(it *entry.Item) {
	m := &it.Message
	if it.Owner == nil || m.Deleted {
		w.disown(m.Subject)
		return
	}
	before := w.bySubject[m.Subject]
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
		w.unlink(m.Subject)
		w.link(m.Subject, new(o))
	}
	w.batch.SetOwnership(m.Subject, o)
}

// disown must follow whatever removes a snapshot other than by [group.add].
func (w owners) disown(name subject.Subject) {
	if w.unlink(name) {
		w.batch.RemoveOwnership(name)
	}
}

// giveUp prepares a connection's deletion of its own value, so that it is like the one at the connection's end.
// It leaves a key that the entry has in use.
func (w owners) giveUp(deletion entry.Item, keys map[entry.Digest]*keyUse) *entry.Item {
	o := w.bySubject[deletion.Message.Subject]
	if o != nil && keys[o.Key] == nil {
		w.forgetKey(o)
	}
	deletion.Message.Lapsed = o != nil && !o.Job
	return &deletion
}

// forgetKey removes the idempotency key of a value that goes, so that a repeat from the next connection sets it again.
func (w owners) forgetKey(o *history.Ownership) {
	if o.Key == (entry.Digest{}) {
		return
	}
	key, stored := w.batch.Key(o.Key)
	if stored {
		w.batch.RemoveKey(o.Key, key.Expires)
	}
}

func (p *presenceTable) link(name subject.Subject, o *history.Ownership) {
	p.bySubject[name] = o
	lease := p.nodes[o.Node]
	values, ok := lease.values.Get(o.Connection)
	if !ok {
		values = new(btree.Set[subject.Subject])
		lease.values.Set(o.Connection, values)
	}
	values.Insert(name)
}

func (p *presenceTable) unlink(name subject.Subject) (wasOwned bool) {
	o := p.bySubject[name]
	if o == nil {
		return false
	}
	delete(p.bySubject, name)
	lease := p.nodes[o.Node]
	values, _ := lease.values.Get(o.Connection)
	values.Delete(name)
	if values.Len() == 0 {
		lease.values.Delete(o.Connection)
	}
	return true
}
