// Package history is the durable state, in Pebble: the guaranteed messages, their
// index by subject, the snapshots, the idempotency keys, the consumers and the lineage of epochs.
//
// One goroutine writes, a [Batch] at a time; any may read. Pebble shows a batch to
// readers before it is synced, so every read takes a bound from its caller, who knows
// what is durable.
package history

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/subject"
)

// A Store is an open history.
type Store struct {
	dir     directory
	log     *slog.Logger
	lock    *pebble.Lock
	tracker *tracker
	damage  atomic.Pointer[DamagedError] // the first that was met

	db       *pebble.DB
	slots    chan struct{} // one is held by each read; closed with the store
	unsynced atomic.Bool
	unsaved  unsaved

	state  State // writer only
	volume volume

	// What follows changes as a batch is built, so it is ahead of Pebble: a reader that
	// finds a message missing also finds the floor or the mark that says so.
	mu       sync.RWMutex
	floor    uint64
	subjects subject.Table[*subjectState]
	marked   btree.Map[uint64, *subjectState] // by mark
}

// subjectState is kept for as long as a subject has a message or a mark above the floor.
type subjectState struct {
	name    subject.Subject
	last    uint64 // seq of its newest message
	ordinal uint64 // of that message, among the subject's own
	count   uint64 // messages kept
	mark    mark
}

// A mark records the newest message that was trimmed from a single subject.
type mark struct {
	seq   uint64
	time  int64  // of that message
	trims uint64 // State.Trims once it was gone
}

// State returns the totals as of the last batch. Only the writer may call it.
func (s *Store) State() State {
	return s.state
}

// Subjects returns how many the store keeps something in memory for.
func (s *Store) Subjects() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.subjects.Len()
}

// Has reports whether a subject is among them.
func (s *Store) Has(name subject.Subject) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, ok := s.subjects.Get(name)
	return ok
}

// Sync makes durable whatever was committed without waiting, and the inventory. It fails
// once damage has been met anywhere, which is how the store's owner learns to stop.
func (s *Store) Sync() error {
	return s.orDamage(errors.Join(s.syncLog(), s.tracker.renew()))
}

func (s *Store) syncLog() error {
	if !s.unsynced.Swap(false) {
		return nil
	}
	if err := s.unsaved.save(s.db); err != nil {
		return err
	}
	return s.db.LogData(nil, pebble.Sync)
}

// Close waits for running reads, syncs and closes. Later reads fail; the writer must have stopped.
func (s *Store) Close() error {
	for range cap(s.slots) {
		<-s.slots
	}
	close(s.slots)
	return errors.Join(s.syncLog(), s.db.Close(), s.tracker.close(), s.lock.Close())
}

// meet makes every read and write fail from now on, those under way included. An iterator
// forgets its error when it is moved again, so that alone would allow a short answer.
func (s *Store) meet(damage Damage) {
	damaged := &DamagedError{Dir: s.dir.path, Damage: []Damage{damage}}
	if s.damage.CompareAndSwap(nil, damaged) {
		s.log.Error("the store has met damage, stopping", "error", errors.Join(damaged, s.tracker.suspect(damage.File)))
	}
}

// orDamage returns the damage that has been met, or else err.
func (s *Store) orDamage(err error) error {
	if damaged := s.damage.Load(); damaged != nil {
		return damaged
	}
	return err
}

var errClosed = errors.New("the store is closed")

// read lends f an iterator over one moment of the store. Few reads run at once, so
// that a storm of them cannot take every core and pin every memtable.
func (s *Store) read(f func(it *pebble.Iterator) error) error {
	if _, open := <-s.slots; !open {
		return errClosed
	}
	defer func() { s.slots <- struct{}{} }()

	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	return s.orDamage(errors.Join(f(it), it.Close()))
}
