package history

import (
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// SetPresence stores a user's connections to a node or, with no user, until when the node counts. Zero removes it.
func (b *recordBatch) SetPresence(node uint64, user string, value int64) {
	b.setForNode(tablePresence, node, user, value)
}

// Presences visits what [Batch.SetPresence] has stored.
func (s recordReader) Presences(visit func(node uint64, user string, value int64)) error {
	return s.tableByNode(tablePresence, visit)
}

// SetWatchers stores how many of a node's subscriptions count in the given subject. Zero removes it.
func (b *recordBatch) SetWatchers(node uint64, name string, subscriptions int64) {
	b.setForNode(tableWatchers, node, name, subscriptions)
}

// Watchers visits what [Batch.SetWatchers] has stored.
func (s recordReader) Watchers(visit func(node uint64, name string, subscriptions int64)) error {
	return s.tableByNode(tableWatchers, visit)
}

func (b *recordBatch) setForNode(table byte, node uint64, name string, value int64) {
	key := append(binary.BigEndian.AppendUint64([]byte{table}, node), name...)
	if value == 0 {
		b.delete(key)
	} else {
		b.set(key, record.AppendUints(b.scratch[:0], uint64(value)))
	}
}

func (s recordReader) tableByNode(table byte, visit func(node uint64, name string, value int64)) error {
	return s.table(table, func(key []byte, r *record.Reader) { visit(binary.BigEndian.Uint64(key), string(key[8:]), r.Int()) })
}

// An Ownership ties a subject's snapshot to a connection.
type Ownership struct {
	Node, Connection uint64 // as in [message.Owner]
	Since            int64
	Key              entry.Digest // the id of the value's idempotency key, or zero

	// The terms of the deletion at the connection's end.
	Job         bool // consumers get it, since they could get the value
	Rank        message.Rank
	MaxMessages uint64
	Publisher   uint64
	Grant       subject.Shape
}

// SetOwnership stores that of a subject. It reaches the disk together with the snapshots of its batch.
func (b *recordBatch) SetOwnership(name subject.Subject, o Ownership) {
	flags := record.Flags(o.Job, o.Rank == message.HighRank, o.Rank == message.LowRank)
	value := record.AppendUints(b.scratch[:0], o.Node, o.Connection, uint64(o.Since), flags, o.MaxMessages, o.Publisher, uint64(o.Grant))
	b.set(appendSubjectKey(nil, tableOwners, name), append(value, o.Key[:]...))
}

// RemoveOwnership undoes [Batch.SetOwnership].
func (b *recordBatch) RemoveOwnership(name subject.Subject) {
	b.delete(appendSubjectKey(nil, tableOwners, name))
}

// Ownerships visits all that are stored.
func (s recordReader) Ownerships(visit func(subject.Subject, Ownership)) error {
	return s.table(tableOwners, func(key []byte, r *record.Reader) {
		o := Ownership{Node: r.Uint(), Connection: r.Uint(), Since: r.Int()}
		var high, low bool
		r.Flags(&o.Job, &high, &low)
		switch {
		case high:
			o.Rank = message.HighRank
		case low:
			o.Rank = message.LowRank
		}
		o.MaxMessages, o.Publisher, o.Grant = r.Uint(), r.Uint(), subject.Shape(r.Uint())
		copy(o.Key[:], r.Bytes(uint64(len(o.Key))))
		visit(subject.Subject(key), o)
	})
}
