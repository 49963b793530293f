package history

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Beside its tables, Pebble has old data in two kinds of file. It keeps logs that it is done with, to write over them later,
// and never all of one. And its manifest has the first and the last key of each table that there has been.

// A retirement keeps Pebble from writing over the logs through some number. The zero value lets it have them all.
type retirement struct {
	mu     sync.Mutex // held while a log is reused
	newest uint64

	removing sync.RWMutex // a checkpoint copies the logs and the manifest, so it holds this to read
}

// A retiringFS gives Pebble a new file when it asks to write over a log that is retired.
type retiringFS struct {
	vfs.FS
	retired *retirement
}

func (r retiringFS) ReuseForWrite(oldPath, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	r.retired.mu.Lock()
	defer r.retired.mu.Unlock()
	if logFile.number(r.PathBase(oldPath)) <= r.retired.newest {
		return r.Create(path, category)
	}
	return r.FS.ReuseForWrite(oldPath, path, category)
}

func (r retiringFS) Unwrap() vfs.FS {
	return r.FS
}

// replaceLogs moves what the logs have into tables, and removes them.
func (d *database) replaceLogs(ctx context.Context) error {
	d.retired.mu.Lock()
	names, err := d.dir.fs.List(d.dir.path)
	newest := max(d.retired.newest, logFile.newest(names))
	d.retired.newest = newest
	d.retired.mu.Unlock()
	if err != nil {
		return err
	}
	if err := d.flush(ctx); err != nil {
		return err
	}
	return d.removeThrough(logFile, newest)
}

// removeThrough removes files that Pebble no longer needs. It does not mind finding them gone.
func (d *database) removeThrough(kind fileKind, number uint64) error {
	d.retired.removing.Lock()
	defer d.retired.removing.Unlock()
	names, err := d.dir.fs.List(d.dir.path)
	for _, name := range names {
		if err == nil && kind.matches(name) && kind.number(name) <= number {
			err = trackedFS{FS: d.dir.fs, tracker: d.tracker}.Remove(d.dir.join(name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return err
}

// Pebble cannot be asked for a new manifest. It begins one when the old one has passed manifestBytes, and
// has recorded more changes of tables than there are tables. Fillers bring that about: they are deletions
// of long keys that no table of the store has, each of which is flushed into a file of its own.
const (
	manifestBytes = 256 << 10
	firstFiller   = 0xe0
	fillers       = 16
	fillerBytes   = 4 << 10
)

// replaceManifest leaves one that knows only the tables that are in use.
func (d *database) replaceManifest(ctx context.Context) error {
	old, err := d.currentManifest()
	for current := old; current == old && err == nil; {
		if err := d.writeFillers(ctx); err != nil {
			return err
		}
		current, err = d.currentManifest()
	}
	if err != nil {
		return err
	}
	return d.removeThrough(manifestFile, old)
}

func (d *database) writeFillers(ctx context.Context) (err error) {
	key := make([]byte, fillerBytes)
	for i := range byte(fillers) {
		key[0] = firstFiller + i
		err = errors.Join(err, d.db.Delete(key, pebble.NoSync))
	}
	if err := errors.Join(err, d.flush(ctx)); err != nil {
		return err
	}
	return d.db.Compact(ctx, []byte{firstFiller}, []byte{math.MaxUint8}, false)
}

// currentManifest returns the number of the one that a start would read.
func (d *database) currentManifest() (uint64, error) {
	names, err := d.dir.fs.List(d.dir.path)
	slices.Sort(names)
	name, _ := (&inspection{names: names}).marker(manifestMarker)
	return manifestFile.number(name), err
}
