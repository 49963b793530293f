package embedded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/durable"
)

// openReplica locks dir, which NATS does not, and returns the name under which the replica votes.
// That is the address that its node first had: with another name, NATS would take it for a further voter.
func openReplica(dir, address string) (name string, lock io.Closer, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	if lock, err = vfs.Default.Lock(filepath.Join(dir, "LOCK")); err != nil {
		return "", nil, fmt.Errorf("another process has it (%w); stop that node first", err)
	}
	file := filepath.Join(dir, "name")
	stored, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(stored) == 0 {
		return address, lock, writeName(file, address)
	}
	return string(stored), lock, err
}

func writeName(path, name string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.WriteString(name)
	dir := filepath.Dir(path)
	return errors.Join(err, file.Sync(), file.Close(), durable.SyncDir(vfs.Default, dir), durable.SyncDir(vfs.Default, filepath.Dir(dir)))
}
