package history

import (
	"fmt"
	"sync"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A Batch is one atomic write, and it reads its own changes. Its methods keep the
// first error for Commit. After a failed Commit the store must be closed, because
// its memory no longer agrees with its disk.
//
// Its own methods set the state and the snapshots. The other tables are written by its parts.
type Batch struct {
	changes
	messageBatch
	workBatch
	keyBatch
	recordBatch
	erasureBatch

	Release1 Release1Batch

	store      *Store
	lists      *batchLists
	replicated bool // it is durable elsewhere
}

// A recordBatch is the part of a [Batch] for the tables whose records stand alone:
// bridges, presence, requests and revocations.
type recordBatch struct{ *changes }

// batchLists are what a [Batch] gathers for each message. Their memory goes from one batch to the next.
type batchLists struct {
	snapshots versions
	postings  []Posting // empty: changes has it meanwhile
}

var spareLists = sync.Pool{New: func() any { return new(batchLists) }}

func (b *Batch) releaseLists() {
	b.lists.snapshots.reset()
	b.lists.postings = b.postings
	spareLists.Put(b.lists)
}

// Begin starts the next batch. The last one must have been committed.
func (s *Store) Begin() *Batch {
	lists := spareLists.Get().(*batchLists)
	b := &Batch{store: s, lists: lists, changes: changes{db: s.db, batch: s.db.NewBatch(), state: s.state, postings: lists.postings}}
	b.messageBatch = messageBatch{changes: &b.changes, index: s.subjectIndex}
	b.workBatch = workBatch{&b.changes}
	b.Release1 = Release1Batch{changes: &b.changes}
	b.keyBatch = keyBatch{changes: &b.changes, keys: &s.keys}
	b.recordBatch = recordBatch{&b.changes}
	b.erasureBatch = erasureBatch{&b.changes}
	if len(s.state.Place) > 0 && s.state.Level >= member.Shared {
		b.digest = new(digest)
	}
	return b
}

// Commit writes the batch and returns the new state. It waits for the disk, unless the
// batch is replicated or holds only snapshots; it is then on disk after the next [Store.Sync].
func (b *Batch) Commit() (State, error) {
	b.RemoveReleased()
	b.savePublishers()
	b.endKeyRecord()
	defer b.releaseLists()
	defer b.batch.Close()
	if b.it != nil {
		b.fail(b.it.Close())
	}
	if b.finder != nil {
		b.fail(b.finder.Close())
	}
	b.post()
	b.err = b.store.orDamage(b.err)
	if b.digest != nil && b.replicated {
		b.state.Digest = b.digest.after(&b.state)
	}

	sync, u := b.durable && !b.replicated, &b.store.unsaved
	u.mu.Lock()
	defer u.mu.Unlock()
	if b.err == nil {
		u.join(&b.lists.snapshots)
		u.due = u.due || u.needAny(b.Removed)
		b.err = u.commit(b.batch, &b.state, sync)
	}
	if b.err != nil {
		return State{}, fmt.Errorf("commit to the store: %w", b.err)
	}
	b.store.unsynced.Store(!sync)
	b.store.state = b.state
	return b.state, nil
}

// State returns the totals so far.
func (b *Batch) State() *State {
	return &b.state
}

// SetPlace records how far a replicated journal has been applied. The batch then need not
// wait for this node's disk: after a crash, the journal gives its entries again.
func (b *Batch) SetPlace(place []byte) {
	b.replicated = true
	b.state.Place = place
	b.fail(b.batch.Set(placeKey, place, nil))
}

// SetSnapshot stores m as the snapshot of its subject or, if m is a deletion, removes the
// snapshot. If m has a seq and is no text, it is the message that was appended last. Each retained one must come here.
func (b *Batch) SetSnapshot(m *message.Message) {
	b.digest.add([]byte{tableSnapshots}, b.lists.snapshots.add(m))
	if len(b.store.pieces) > 0 {
		b.deletePieces(m.Subject)
	}
}

// SetMembers stores the feature level and the table of members.
func (b *Batch) SetMembers(level member.Level, t member.Table) {
	b.durable = true
	b.state.Level, b.state.Members = level, t
	b.set(membersKey, t.AppendTo(b.scratch[:0]))
}

func (b *Batch) setDiverged(reason string) {
	b.durable = true
	b.state.Diverged = reason
	b.set(divergedKey, append(b.scratch[:0], reason...))
}

// SetPause stores a pause. It stays out of the digest, since a node that was restored has one that its peers lack.
func (b *Batch) SetPause(p Pause) {
	b.durable = true
	b.state.Pause = p
	b.fail(b.batch.Set(pauseKey, record.AppendUints(b.scratch[:0], p.Head, uint64(p.Time), uint64(p.Bytes), record.Flags(p.ForPeer)), nil))
}
