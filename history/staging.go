package history

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/durable"
)

// A Staging is a directory that takes the files of a backup or a checkpoint. They become
// the store only once they are whole and checked.
type Staging struct {
	Dir    string
	target string
}

// Stage makes an empty Staging for the store in dir. The caller must Discard it.
func Stage(dir string) (Staging, error) {
	s := Staging{Dir: dir + ".incoming", target: dir}
	return s, errors.Join(os.RemoveAll(s.Dir), os.MkdirAll(s.Dir, 0o700))
}

// Install makes the files the store, durably. It fails if there is one already.
func (s Staging) Install() error {
	if err := os.Rename(s.Dir, s.target); err != nil {
		return err
	}
	return durable.SyncDir(vfs.Default, filepath.Dir(s.target))
}

// Discard removes what has not been installed.
func (s Staging) Discard() {
	_ = os.RemoveAll(s.Dir) // or else the next Stage does
}
