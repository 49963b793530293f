// Package history is the durable state, in Pebble: the guaranteed messages, their
// index by subject, the snapshots, the idempotency keys, the consumers and the lineage of epochs.
//
// One goroutine writes, a [Batch] at a time; any may read. Pebble shows a batch to
// readers before it is synced, so every read takes a bound from its caller, who knows
// what is durable.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Store is an open history.
type Store struct {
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

// Open opens the store in dir, or creates it. A store in a newer format is refused, untouched.
func Open(fsys vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	v := volume{fs: fsys, dir: fsys.PathDir(dir)}
	v.tend(math.MaxInt64) // releases the reserve of a full volume, and makes none
	db, err := openPebble(fsys, dir, log)
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("the store in %s is in use; stop the other server or choose another data directory", dir)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil, fmt.Errorf("the volume of %s is full, and the store needs some room to open; free 100 MB or more, and nothing is lost", dir)
	}
	if pebble.IsCorruptionError(err) {
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	if errors.Is(err, errDamaged) {
		return nil, fmt.Errorf("the store in %s %w; it has been left as it is, so restore a backup or, in a cluster, move it aside", dir, err)
	}
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	s := &Store{db: db, volume: v, slots: make(chan struct{}, max(4, runtime.GOMAXPROCS(0)))}
	for range cap(s.slots) {
		s.slots <- struct{}{}
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("load the store in %s: %w", dir, err), db.Close())
	}
	return s, nil
}

func openPebble(fsys vfs.FS, dir string, log *slog.Logger) (*pebble.DB, error) {
	options := &pebble.Options{
		FS:                 markersLast{fsys},
		Logger:             pebbleLog{log},
		FormatMajorVersion: pebble.FormatTableFormatV6, // tells a damaged log from a torn tail; upgrades are one-way
		CacheSize:          64 << 20,
		MemTableSize:       16 << 20,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // for idempotency keys; lower levels inherit it
	options.Experimental.SpanPolicyFunc = oneTableAFile

	found, err := pebble.Peek(dir, fsys)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil || !found.Exists {
		return create(dir, options)
	}
	if err := checkLogs(fsys, dir); err != nil {
		return nil, err
	}
	if err := checkFormat(dir, options.Clone()); err != nil {
		return nil, err
	}
	return pebble.Open(dir, options)
}

// oneTableAFile ends a file where its table does. A file with the state and the newest
// messages would span all of history, and compacting it would rewrite all that.
func oneTableAFile(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if len(first) > 0 && first[0] < math.MaxUint8 {
		end = []byte{first[0] + 1}
	}
	return pebble.SpanPolicy{}, end, nil
}

// create moves on from a new store's first log, which Pebble writes in a format that cannot show damage.
func create(dir string, options *pebble.Options) (*pebble.DB, error) {
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, err
	}
	if err := db.Flush(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// checkFormat opens the store read-only, because opening it to write already changes its files.
func checkFormat(dir string, options *pebble.Options) error {
	options.ReadOnly = true
	db, err := pebble.Open(dir, options)
	if err != nil {
		return err
	}
	defer db.Close()
	return get(db, formatKey, func(r *record.Reader) error {
		if format := r.Uint(); format > formatVersion {
			return fmt.Errorf("it has format %d and this Tidegate reads up to %d; run the newer Tidegate that wrote it", format, formatVersion)
		}
		return nil
	})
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

// Sync makes durable whatever was committed without waiting.
func (s *Store) Sync() error {
	if !s.unsynced.Swap(false) {
		return nil
	}
	if err := s.unsaved.save(s.db); err != nil {
		return err
	}
	return s.db.LogData(nil, pebble.Sync)
}

// Checkpoint writes a copy of the store into a new directory, by hard links where it can.
func (s *Store) Checkpoint(dir string) error {
	return s.read(func(*pebble.Iterator) error {
		if err := s.unsaved.save(s.db); err != nil {
			return err
		}
		return s.db.Checkpoint(dir, pebble.WithFlushedWAL())
	})
}

// Close waits for running reads, syncs and closes. Later reads fail; the writer must have stopped.
func (s *Store) Close() error {
	for range cap(s.slots) {
		<-s.slots
	}
	close(s.slots)
	return errors.Join(s.Sync(), s.db.Close())
}

var (
	errClosed  = errors.New("the store is closed")
	errDamaged = errors.New("is damaged")
)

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
	return errors.Join(f(it), it.Close())
}

type pebbleLog struct{ log *slog.Logger }

func (l pebbleLog) Infof(format string, args ...any) {
	l.log.Debug("store", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.log.Error("store", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would go on to report a failed write as done.
func (l pebbleLog) Fatalf(format string, args ...any) {
	l.log.Error("the store failed, stopping", "detail", fmt.Sprintf(format, args...))
	os.Exit(1)
}
