package history

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/durable"
)

// A backup is the files of a checkpoint as a tar.gz. The tables are compressed already,
// so gzip is there for its checksum, which shows a backup that is damaged or cut off.
const backupComment = "Tidegate backup"

// Backup writes the store as it is now to the writer that begin returns, given about how
// many bytes will come. It keeps a checkpoint in scratch meanwhile, so two calls may not share that.
func (s *Store) Backup(scratch string, begin func(bytes int64) io.Writer) error {
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := s.Checkpoint(scratch); err != nil {
		return fmt.Errorf("make a checkpoint: %w", err)
	}
	files, err := os.ReadDir(scratch)
	var bytes int64
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			bytes += info.Size()
		}
	}
	if err != nil {
		return err
	}

	checked, _ := gzip.NewWriterLevel(begin(bytes), gzip.NoCompression) // the level is valid
	checked.Comment = backupComment
	archive := tar.NewWriter(checked)
	if err := archive.AddFS(checkedTables{os.DirFS(scratch), directory{vfs.Default, scratch}}); err != nil {
		if damage, ok := errors.AsType[Damage](err); ok {
			s.meet(damage)
		}
		return s.orDamage(err)
	}
	return errors.Join(archive.Close(), checked.Close())
}

// checkedTables checks each table as its turn comes, so a large backup need not wait for all of them.
type checkedTables struct {
	fs.FS
	dir directory
}

func (c checkedTables) Open(name string) (fs.File, error) {
	if tableFile.matches(name) {
		if err := checkTable(c.dir, name); err != nil {
			return nil, err
		}
	}
	return c.FS.Open(name)
}

// CheckBackup reads a backup to its end, and returns an error unless it is whole.
func CheckBackup(backup io.Reader) error {
	return readBackup(backup, func(string, io.Reader) error { return nil })
}

func readBackup(backup io.Reader, visit func(name string, content io.Reader) error) error {
	checked, err := gzip.NewReader(backup)
	if err != nil || checked.Comment != backupComment {
		return errors.New("this is not a backup; give a file from `tidegate backup`, as it was written")
	}
	archive := tar.NewReader(checked)
	for err == nil {
		var file *tar.Header
		file, err = archive.Next()
		switch {
		case err != nil:
		case file.Typeflag != tar.TypeReg || !filepath.IsLocal(file.Name) || filepath.Base(file.Name) != file.Name:
			err = fmt.Errorf("%.80q is no file of a store", file.Name)
		default:
			err = visit(file.Name, archive)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, checked) // the checksum comes last
	}
	if _, local := errors.AsType[*fs.PathError](err); err == nil || local {
		return err
	}
	return fmt.Errorf("the backup is damaged or cut off (%w); use another", err)
}

// Restore makes a store in dir from a backup, and returns its state. There must be none
// yet. Unless the backup is whole and opens, there is none afterwards either.
func Restore(backup io.Reader, dir string, log *slog.Logger) (state State, err error) {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return state, fmt.Errorf("%s exists; restore into another data directory, or move that store aside", dir)
	}
	incoming, err := Stage(dir)
	if err != nil {
		return state, err
	}
	defer incoming.Discard()

	err = readBackup(backup, func(name string, content io.Reader) error {
		file, err := os.OpenFile(filepath.Join(incoming.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(struct{ io.Writer }{file}, content) // which leaves the reader's errors as they are
		return errors.Join(err, file.Sync(), file.Close())
	})
	if err != nil {
		return state, err
	}
	if found, err := pebble.Peek(incoming.Dir, vfs.Default); err != nil || !found.Exists {
		return state, errors.New("the backup holds no store; use another")
	}
	store, err := OpenCopy(vfs.Default, incoming.Dir, log)
	if err != nil {
		return state, fmt.Errorf("check the backup: %w", err)
	}
	state = store.State()
	if err := errors.Join(store.markRestored(), store.Close()); err != nil {
		return state, err
	}
	if err := os.Rename(incoming.Dir, dir); err != nil {
		return state, err
	}
	return state, durable.SyncDir(vfs.Default, filepath.Dir(dir))
}
