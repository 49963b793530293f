package mqttsession

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

// A Table is all sessions, as apply has left them.
type Table struct {
	byID     map[uint64]*Session
	byKey    map[Key]*Session
	byOwner  *btree.BTreeG[*Session] // those that are attached
	byDue    *btree.BTreeG[*Session] // the others
	accounts accounts
	tokens   map[string]*token // by id, those of the wills
	queues   queues
	turns    uint64 // the last number that was drawn
	totals   Totals

	roomChanges []RoomChange // that have yet to be taken

	// These belong to the batch.
	batch       *history.Batch
	storedTurns uint64
	ended       []Ended
}

// Totals are what a table holds, and what it has done since it was loaded.
type Totals struct {
	Sessions, Connected int
	Bytes               int64  // as mqtt.session_bytes counts them
	Overflowed          uint64 // sessions that have ended because their queue overflowed, or was deleted
	Evicted             uint64 // and those that have ended to make room for others
	Refused             uint64 // entries for which no room could be made
}

// An Ended is a connection that has lost its session other than by its own [entry.MQTTDisconnect].
type Ended struct {
	Key   Key
	Owner entry.MQTTOwner
	Cause error
}

// A Machine is the rest of apply, part way through a batch.
type Machine interface {
	Consumers() consumer.Engine

	// Publish applies one.
	Publish(entry.Publish) entry.Outcome
	// Leased reports whether a node has its lease.
	Leased(node uint64) bool
	// Revoked reports whether a token is, at a time.
	Revoked(tokenID, user string, issued, now int64) bool
	// Erased reports whether an erasure with a higher number than the given one selects the subject of an item.
	Erased(items []entry.Item, since uint64) bool
}

func newTable() *Table {
	return &Table{
		byID: map[uint64]*Session{}, byKey: map[Key]*Session{}, tokens: map[string]*token{}, accounts: newAccounts(),
		byOwner: newTree(func(a, b *Session) int {
			return cmp.Or(cmp.Compare(a.owner.Node, b.owner.Node), cmp.Compare(a.owner.Number, b.owner.Number))
		}),
		byDue: newTree(func(a, b *Session) int { return cmp.Or(cmp.Compare(a.due(), b.due()), cmp.Compare(a.ID, b.ID)) }),
	}
}

func newTree[T any](compare func(a, b T) int) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(func(a, b T) bool { return compare(a, b) < 0 }, btree.Options{NoLocks: true})
}

// firstFrom returns the least item that is not before the given one, or nil.
func firstFrom[T any](tree *btree.BTreeG[*T], from *T) (first *T) {
	tree.Ascend(from, func(item *T) bool {
		first = item
		return false
	})
	return first
}

// Begin begins the changes of a batch.
func (t *Table) Begin(b *history.Batch) {
	t.batch, t.storedTurns = b, t.turns
}

// End ends them, and returns the connections that have lost their sessions.
func (t *Table) End() (ended []Ended) {
	if t.turns != t.storedTurns {
		t.batch.PutUnsynced(turnsAddress, number(t.turns))
	}
	ended, t.ended, t.batch = t.ended, nil, nil
	return ended
}

// Due returns the time from which an [entry.MQTTSweep] has something to do, or [message.Never].
func (t *Table) Due() int64 {
	if len(t.byID) == 0 {
		return message.Never
	}
	if t.accounts.revoked.Len() > 0 || len(t.queues.lost(1)) > 0 {
		return 0
	}
	s, ok := t.byDue.Min()
	if !ok {
		return message.Never
	}
	return s.due()
}

// Totals returns them as they are now.
func (t *Table) Totals() Totals {
	totals := t.totals
	totals.Sessions, totals.Connected, totals.Bytes = len(t.byID), t.byOwner.Len(), t.accounts.bytes
	return totals
}

// Nodes returns the leases under which sessions are attached.
func (t *Table) Nodes() (nodes []uint64) {
	t.byOwner.Scan(func(s *Session) bool {
		if len(nodes) == 0 || nodes[len(nodes)-1] != s.owner.Node {
			nodes = append(nodes, s.owner.Node)
		}
		return true
	})
	return nodes
}

// Find returns the session of a connection, or [ErrDetached] if it no longer has one.
func (t *Table) Find(link entry.MQTTLink) (*Session, error) {
	s := t.byID[link.Session]
	if s == nil || !s.attached() || s.Connection != link.Connection {
		return nil, ErrDetached
	}
	return s, nil
}

func (t *Table) nextTurn() uint64 {
	t.turns++
	return t.turns
}

// index adds a session to the trees, and charges its account. Until [Table.unindex], nothing that they go by may change.
func (t *Table) index(s *Session) {
	t.treeOf(s).Set(s)
	t.accounts.add(s)
}

func (t *Table) unindex(s *Session) {
	t.treeOf(s).Delete(s)
	t.accounts.remove(s)
}

func (t *Table) treeOf(s *Session) *btree.BTreeG[*Session] {
	if s.attached() {
		return t.byOwner
	}
	return t.byDue
}
