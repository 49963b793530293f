package history

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/machine"
	"github.com/tidegate/tidegate/internal/record"
)

// pebbleFormat tells a damaged log from a torn tail. Upgrades are one-way.
const pebbleFormat = pebble.FormatTableFormatV6

// Open opens the store of a single node, or creates its first one. A store that is damaged,
// gone or in a newer format is refused, untouched.
func Open(fsys vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	d := directory{fsys, dir}
	if err := checkPresent(d); err != nil {
		return nil, explain(dir, err)
	}
	s, err := open(d, someTables, log)
	if err != nil {
		return nil, explain(dir, err)
	}
	if err := expect(d); err != nil {
		return nil, errors.Join(explain(dir, err), s.Close())
	}
	return s, nil
}

// OpenReplica is [Open] for a cluster's node. Its store may be gone, since its peers have the same.
func OpenReplica(fsys vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	s, err := open(directory{fsys, dir}, someTables, log)
	return s, explain(dir, err)
}

// OpenCopy opens the files of a backup or a checkpoint, once it has checked all of them.
func OpenCopy(fsys vfs.FS, dir string, log *slog.Logger) (*Store, error) {
	s, err := open(directory{fsys, dir}, allTables, log)
	if damaged, ok := errors.AsType[*DamagedError](err); ok {
		return nil, fmt.Errorf("it holds a damaged store: %s", damaged.files())
	}
	return s, explain(dir, err)
}

// explain adds the remedy to a failure to open the store in dir.
func explain(dir string, err error) error {
	switch {
	case err == nil, errors.As(err, new(*DamagedError)):
		return err
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf("the store in %s is in use; stop the other server or choose another data directory", dir)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("the volume of %s is full, and the store needs some room to open; free 100 MB or more, and nothing is lost", dir)
	default:
		return fmt.Errorf("open the store in %s: %w", dir, err)
	}
}

// open reads up to tableBytes of the tables to check them.
func open(dir directory, tableBytes int64, log *slog.Logger) (_ *Store, err error) {
	d := &database{dir: dir, log: log, slots: newSlots(max(4, runtime.GOMAXPROCS(0))), viewSlot: newSlots(1)}
	s := &Store{
		database: d, messageReader: messageReader{d, new(subjectIndex), new(planCache)}, recordReader: recordReader{d},
		volume: volume{fs: dir.fs, path: dir.parent().path},
	}
	s.Free(math.MaxInt64) // releases the reserve of a full volume, and makes none
	if err := dir.create(); err != nil {
		return nil, err
	}
	if s.lock, err = pebble.LockDirectory(dir.path, dir.fs); err != nil {
		return nil, err
	}
	found, err := s.check(tableBytes)
	if err == nil {
		s.tracker, err = track(dir, found.inventory)
	}
	if err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if s.db, err = pebble.Open(dir.path, s.options()); err != nil {
		return nil, errors.Join(s.orDamage(err), s.tracker.close(), s.lock.Close())
	}
	if err := s.start(found.blank()); err != nil {
		return nil, errors.Join(s.orDamage(err), s.Close())
	}
	return s, nil
}

// check returns an error unless the store may be opened to write, which changes its files.
func (d *database) check(tableBytes int64) (*inspection, error) {
	found, err := inspect(d.dir, d.lock, tableBytes, d.log)
	if err != nil {
		return nil, err
	}
	if len(found.damage) > 0 {
		return nil, &DamagedError{Dir: d.dir.path, Damage: found.damage}
	}
	if !found.listed && !found.blank() {
		d.log.Info("the store has no inventory of its files, so it could be checked only in part; it gets one now", "dir", d.dir.path)
	}
	return found, nil
}

func checkFormat(r *record.Reader) error {
	format := r.Uint()
	if format > formatVersion {
		return fmt.Errorf("it has format %d and this Tidegate reads up to %d; run the newer Tidegate that wrote it", format, formatVersion)
	}
	return nil
}

// start completes the inventory, loads what is kept in memory, and upgrades the format.
func (s *Store) start(created bool) error {
	if created { // Pebble writes its first log in a format that cannot show damage
		if err := s.db.Flush(); err != nil {
			return err
		}
	}
	names, err := s.dir.fs.List(s.dir.path)
	if err != nil {
		return err
	}
	err = s.tracker.adopt(optionsFile.name(optionsFile.newest(names)))
	for _, name := range names {
		if strings.HasPrefix(name, formatMarker) {
			err = errors.Join(err, s.tracker.adopt(name))
		}
	}
	if err := errors.Join(err, s.load()); err != nil {
		return err
	}
	if err := s.recoverSnapshots(); err != nil {
		return err
	}
	return s.migrate()
}

// options are those of a store that is open to write.
func (d *database) options() *pebble.Options {
	failures := &failures{log: d.log}
	options := pebbleOptions(trackedFS{FS: yieldingFS{retiringFS{waitingFS{d.dir.fs, failures}, &d.retired}, &d.yield}, tracker: d.tracker, damaged: d.meet}, d.log)
	options.Lock, options.MaxManifestFileSize = d.lock, manifestBytes
	options.EventListener = &pebble.EventListener{
		BackgroundError: failures.pause,
		WriteStallBegin: func(pebble.WriteStallBeginInfo) { d.yield.end() },
		DataCorruption:  func(info pebble.DataCorruptionInfo) { d.meet(damageOf(d.dir, info)) },
	}
	return options
}

func damageOf(dir directory, info pebble.DataCorruptionInfo) Damage {
	name := dir.fs.PathBase(info.Path)
	if errors.Is(info.Details, fs.ErrNotExist) {
		return damagef(name, "is missing")
	}
	return unreadable(name, info.Details)
}

// memory is asked once, since that reads files.
var memory = sync.OnceValue(machine.Memory)

func pebbleOptions(fsys vfs.FS, log *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                 fsys,
		Logger:             pebbleLog{log},
		FormatMajorVersion: pebbleFormat,
		CacheSize:          min(64<<20, memory()/16),
		MemTableSize:       uint64(min(16<<20, max(1<<20, memory()/64))),
		MaxOpenFiles:       machine.StoreFiles() * 3 / 4, // Pebble does not count tables that are being written, or read outside its cache
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // for idempotency keys; lower levels inherit it
	options.Experimental.SpanPolicyFunc = oneTableAFile
	return options
}

// oneTableAFile ends a file where its table does. A file with the state and the newest
// messages would span all of history, and compacting it would rewrite all that.
func oneTableAFile(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if len(first) > 1 && first[0] == tableWork {
		end = endOfWorkFile(Kind(first[1]))
	} else if len(first) > 0 && first[0] < math.MaxUint8 {
		end = []byte{first[0] + 1}
	}
	return pebble.SpanPolicy{}, end, nil
}
