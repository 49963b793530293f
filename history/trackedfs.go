package history

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A trackedFS tells a tracker what Pebble does to the files of a store, and reports a
// table that the disk fails to give back.
type trackedFS struct {
	vfs.FS
	tracker *tracker
	damaged func(Damage)
}

// tracked returns the name of the file at path, and whether it belongs in the inventory.
func (t trackedFS) tracked(path string) (name string, ok bool) {
	name = t.PathBase(path)
	return name, inventoried(name) && path == t.tracker.dir.join(name)
}

func (t trackedFS) release(path string) error {
	if name, ok := t.tracked(path); ok {
		return t.tracker.release(name)
	}
	return nil
}

// replace makes the file at path anew, by calling create.
func (t trackedFS) replace(path string, create func() (vfs.File, error)) (vfs.File, error) {
	if err := t.release(path); err != nil {
		return nil, err
	}
	file, err := create()
	name, ok := t.tracked(path)
	if err != nil || !ok {
		return file, err
	}
	if err := t.tracker.created(name); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &trackedFile{File: file, name: name, tracker: t.tracker}, nil
}

func (t trackedFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return t.replace(path, func() (vfs.File, error) { return t.FS.Create(path, category) })
}

func (t trackedFS) ReuseForWrite(oldPath, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := t.release(oldPath); err != nil {
		return nil, err
	}
	return t.replace(path, func() (vfs.File, error) { return t.FS.ReuseForWrite(oldPath, path, category) })
}

func (t trackedFS) Remove(path string) error {
	if err := t.release(path); err != nil {
		return err
	}
	return t.FS.Remove(path)
}

func (t trackedFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := t.FS.Open(path, options...)
	name := t.PathBase(path)
	if err == nil && tableFile.matches(name) {
		file = watchedTable{File: file, name: name, damaged: t.damaged}
	}
	return file, err
}

func (t trackedFS) Unwrap() vfs.FS {
	return t.FS
}

// A trackedFile is written from its start on, by one goroutine at a time.
type trackedFile struct {
	vfs.File
	name    string
	tracker *tracker
	written prefix
}

func (f *trackedFile) Write(data []byte) (int, error) {
	written := f.written.extend(data) // first, because Write may change data
	n, err := f.File.Write(data)
	if err == nil {
		f.written = written
	}
	return n, err
}

func (f *trackedFile) Sync() error {
	return f.afterSync(f.File.Sync())
}

func (f *trackedFile) SyncData() error {
	return f.afterSync(f.File.SyncData())
}

func (f *trackedFile) afterSync(err error) error {
	if err != nil {
		return err
	}
	return f.tracker.synced(f.name, f.written)
}

func (f *trackedFile) Close() error {
	return errors.Join(f.File.Close(), f.tracker.closed(f.name))
}

// A watchedTable reports a read that fails. Pebble reports only one that gives the wrong bytes.
type watchedTable struct {
	vfs.File
	name    string
	damaged func(Damage)
}

func (f watchedTable) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(into, offset)
	if damage, ok := errors.AsType[Damage](blame(f.name, err)); ok && n < len(into) {
		f.damaged(damage)
	}
	return n, err
}
