package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Batch is one atomic write, and it reads its own changes. Its methods keep the
// first error for Commit. After a failed Commit the store must be closed, because
// its memory no longer agrees with its disk.
type Batch struct {
	// Rescue, if set, is asked before a message is trimmed, and may Copy it. If it
	// reports false, the trim stops short of that message. It must leave the batch's iterator alone.
	Rescue func(name subject.Subject, seq uint64, size int64) (done bool)

	copied       int64 // bytes, by Copy
	store        *Store
	state        State
	batch        *pebble.Batch
	it           *pebble.Iterator // made by the first read
	postings     []filed          // not yet in batch
	snapshots    []*message.Message
	digest       *digest
	key, scratch []byte
	durable      bool // it holds something that may not be told to anyone before it is synced
	replicated   bool // it is durable elsewhere
	err          error
}

// Begin starts the next batch. The last one must have been committed.
func (s *Store) Begin() *Batch {
	b := &Batch{store: s, state: s.state, batch: s.db.NewBatch()}
	if len(s.state.Place) > 0 && s.state.Level >= member.Shared {
		b.digest = new(digest)
	}
	return b
}

// Commit writes the batch and returns the new state. It waits for the disk, unless the
// batch is replicated or holds only snapshots; it is then on disk after the next [Store.Sync].
func (b *Batch) Commit() (State, error) {
	defer b.batch.Close()
	if b.it != nil {
		b.fail(b.it.Close())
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
		if u.add(b.snapshots, &b.state); sync || !b.batch.Empty() || u.bytes > mostUnsaved {
			b.err = u.commit(b.batch, sync)
		} else {
			for _, m := range b.snapshots {
				m.Data = bytes.Clone(m.Data) // or it would keep the whole of its request in memory
			}
		}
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

// BeginEpoch ends the current epoch at the head and begins another, at the given place of
// a cluster's journal or at none. A change of the delivery mode ends the lineage.
func (s *Store) BeginEpoch(id uint64, delivery message.QoS, place []byte) error {
	b := s.Begin()
	b.SetPlace(place)
	b.durable, b.replicated = true, false
	b.state.Lineage = b.state.Lineage.next(id, b.state.Head, delivery)
	b.set(lineageKey, b.state.Lineage.appendTo(nil))
	b.state.Digest = 0
	b.setDiverged("")
	switch {
	case b.state.Blank(): // any blank store may begin a cluster's epoch, so they must all be alike
		b.SetMembers(member.First, member.Table{})
	case place == nil:
		b.SetMembers(b.state.Level, member.Table{})
	}
	_, err := b.Commit()
	return err
}

// Stamp returns the time for messages that were accepted at the given one. Times do
// not step back, so that history is in order of time too, unless a clock has plainly been reset.
func (b *Batch) Stamp(accepted int64) int64 {
	const reset = 10 * 60 * 1000
	if accepted > b.state.Time || accepted < b.state.Time-reset {
		b.state.Time = accepted
	}
	return b.state.Time
}

// Append gives m the next seq and adds it to history. If keep is not zero, the
// subject's older messages are trimmed until it has no more than that, but at most one
// and as many more as spare allows. It returns what is left of spare.
func (b *Batch) Append(m *message.Message, keep, spare uint64) uint64 {
	b.durable = true
	b.state.Head++
	b.state.Bytes += m.Size()
	m.Seq = b.state.Head

	b.store.mu.Lock()
	st := b.store.subject(m.Subject)
	st.last = m.Seq
	st.ordinal++
	st.count++
	b.store.mu.Unlock()

	b.key = appendMessageKey(b.key[:0], m.Seq)
	b.set(b.key, record.AppendMessage(b.scratch[:0], m))
	b.postings = append(b.postings, filed{m.Subject, posting{seq: m.Seq, ordinal: st.ordinal, size: m.Size(), time: m.Time}})
	if keep > 0 && st.count > keep {
		extra := min(st.count-keep-1, spare)
		b.trimSubject(st, m.Seq, st.count-1-extra)
		spare -= extra
	}
	return spare
}

type filed struct {
	subject subject.Subject
	posting
}

// post writes the postings. They are held back and sorted, since Pebble finds the place
// of a key far sooner when it comes just after the last one.
func (b *Batch) post() {
	slices.SortFunc(b.postings, func(x, y filed) int { return cmp.Or(cmp.Compare(x.subject, y.subject), cmp.Compare(x.seq, y.seq)) })
	for _, p := range b.postings {
		b.key = appendIndexKey(b.key[:0], p.subject, p.seq)
		b.set(b.key, p.appendTo(b.scratch[:0]))
	}
	b.postings = b.postings[:0]
}

// SetSnapshot stores m as the snapshot of its subject or, if m is a deletion, removes the
// snapshot. The store takes m over.
func (b *Batch) SetSnapshot(m *message.Message) {
	b.snapshots = append(b.snapshots, m)
	b.digest.addSnapshot(m)
}

// set takes over value as the scratch space for the next one.
func (b *Batch) set(key, value []byte) {
	b.fail(b.batch.Set(key, value, nil))
	b.digest.add(key, value)
	b.scratch = value
}

func (b *Batch) delete(key []byte) {
	b.fail(b.batch.Delete(key, nil))
	b.digest.add(key, nil)
}

func (b *Batch) deleteRange(lower, upper []byte) {
	b.fail(b.batch.DeleteRange(lower, upper, nil))
	b.digest.add(lower, upper)
}

func (b *Batch) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// iterate lends f an iterator over the store as this batch has left it, from lower up
// to but not including upper.
func (b *Batch) iterate(lower, upper []byte, f func(it *pebble.Iterator) error) {
	if b.index(); b.err != nil {
		return
	}
	options := &pebble.IterOptions{LowerBound: lower, UpperBound: upper, UseL6Filters: true}
	if b.it != nil {
		b.it.SetOptions(options)
	} else if b.it, b.err = b.batch.NewIter(options); b.err != nil {
		return
	}
	b.fail(errors.Join(f(b.it), b.it.Error()))
}

// index lets the batch read its own changes. Only one that reads pays for that.
func (b *Batch) index() {
	b.post()
	if !b.batch.Indexed() {
		indexed := b.store.db.NewIndexedBatch()
		b.fail(errors.Join(indexed.Apply(b.batch, nil), b.batch.Close()))
		b.batch = indexed
	}
}
