package history

import (
	"errors"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A waitingFS waits for a descriptor when the process or the system has none left.
// Pebble would panic if it could not open its next log.
type waitingFS struct {
	vfs.FS
	failures *failures
}

func (w waitingFS) wait(open func() (vfs.File, error)) (vfs.File, error) {
	for {
		file, err := open()
		if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return file, err
		}
		w.failures.pause(err)
	}
}

func (w waitingFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return w.wait(func() (vfs.File, error) { return w.FS.Create(path, category) })
}

func (w waitingFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	return w.wait(func() (vfs.File, error) { return w.FS.Open(path, options...) })
}

func (w waitingFS) OpenDir(path string) (vfs.File, error) {
	return w.wait(func() (vfs.File, error) { return w.FS.OpenDir(path) })
}

// ReuseForWrite takes its two steps apart, since only the second can be repeated.
func (w waitingFS) ReuseForWrite(oldPath, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := w.Rename(oldPath, path); err != nil {
		return nil, err
	}
	return w.wait(func() (vfs.File, error) { return w.OpenReadWrite(path, category) })
}

func (w waitingFS) Unwrap() vfs.FS {
	return w.FS
}
