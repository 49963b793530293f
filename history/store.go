// Package history is the durable state, in Pebble: the guaranteed messages, their
// index by subject, the snapshots, the idempotency keys, the consumers and the lineage of epochs.
//
// One goroutine writes, a [Batch] at a time; any may read. Pebble shows a batch to
// readers before it is synced, so every read takes a bound from its caller, who knows
// what is durable.
package history

import (
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
)

// A Store is an open history. Its own methods are for the writer, and for whoever opens,
// syncs or copies it. The reads come from its parts.
type Store struct {
	*database
	messageReader
	recordReader
	volume

	state    State // writer only
	keys     keyIndex
	pieces   pieceCounts
	unsaved  unsaved
	unsynced atomic.Bool
}

// A recordReader reads the tables other than history, of which memory holds nothing. Any goroutine may use it.
type recordReader struct{ *database }

// State returns the totals as of the last batch. Only the writer may call it.
func (s *Store) State() State {
	return s.state
}

// Sync makes durable whatever was committed without waiting, and the inventory. It fails
// once damage has been met anywhere, which is how the store's owner learns to stop.
func (s *Store) Sync() error {
	return s.orDamage(errors.Join(s.syncLog(s.unsaved.tend), s.tracker.renew()))
}

func (s *Store) syncLog(save func(*pebble.DB) error) error {
	unsynced := s.unsynced.Swap(false)
	if err := save(s.db); err != nil || !unsynced {
		return err
	}
	return s.db.LogData(nil, pebble.Sync)
}

// Close waits for running reads, syncs and closes. Later reads fail; the writer must have stopped.
func (s *Store) Close() error {
	closeSlots(s.slots)
	closeSlots(s.viewSlot)
	return errors.Join(s.syncLog(s.unsaved.save), s.db.Close(), s.tracker.close(), s.lock.Close())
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

// MarkDiverged records, for as long as this epoch lasts, why the store is not to be served.
func (s *Store) MarkDiverged(reason string) error {
	b := s.Begin()
	b.setDiverged(reason)
	_, err := b.Commit()
	return err
}

func (s *Store) markRestored() error {
	b := s.Begin()
	b.SetPause(s.state.PauseAll())
	_, err := b.Commit()
	return err
}
