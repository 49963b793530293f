package history

import (
	"errors"
	"maps"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A tracker keeps the inventory of an open store. The inventory may say less than the disk
// holds, and never more: a file enters it once its name is durable, and bytes once they are
// synced. A file leaves it, durably, before it is removed.
//
// Each change is written in place at once, which is enough to outlive the process. An addition
// is not synced until [tracker.renew], so that a publish waits for the log alone.
type tracker struct {
	dir   directory
	names vfs.File // the directory, to sync it
	file  vfs.File

	mu        sync.Mutex // never held across a sync
	inventory inventory
	unsynced  bool

	// The last write to the log enters the inventory when another follows it, or the log has rested
	// or is closed. Until then, losing it is what a torn write looks like, which needs no operator.
	lastLog   string
	lastWrite prefix
	rested    bool
}

// track starts from an inventory that has been checked.
func track(dir directory, checked inventory) (*tracker, error) {
	names, err := dir.fs.OpenDir(dir.path)
	if err != nil {
		return nil, err
	}
	file, err := dir.fs.OpenReadWrite(dir.join(inventoryFile), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, errors.Join(err, names.Close())
	}
	t := &tracker{dir: dir, names: names, file: file, inventory: inventory{files: checked.files}}
	if err := errors.Join(t.change(func() {}), t.file.Sync(), t.names.Sync()); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// change writes the inventory as f has left it.
func (t *tracker) change(f func()) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
	t.unsynced = true
	_, err := t.file.WriteAt(t.inventory.encode(), 0)
	return err
}

// created lists a new, empty file. Syncing the directory first also keeps a power loss from
// leaving a marker without the manifest that it names, which Pebble alone would allow.
func (t *tracker) created(name string) error {
	if err := t.names.Sync(); err != nil {
		return err
	}
	return t.change(func() { t.inventory.files[name] = prefix{} })
}

// adopt lists a whole, durable file that Pebble did not write under that name in this run.
func (t *tracker) adopt(name string) error {
	content, err := t.dir.read(name)
	if err != nil {
		return err
	}
	return t.change(func() { t.inventory.files[name] = prefix{}.extend(content) })
}

// synced notes that a file is durable up to p.
func (t *tracker) synced(name string, p prefix) error {
	return t.change(func() {
		if logFile.matches(name) {
			t.listLastWrite()
			t.lastLog, t.lastWrite, t.rested = name, p, false
		} else {
			t.inventory.files[name] = p
		}
	})
}

// closed notes that nothing more will be written to a file.
func (t *tracker) closed(name string) error {
	return t.change(func() {
		if name == t.lastLog {
			t.listLastWrite()
		}
	})
}

func (t *tracker) listLastWrite() {
	if t.lastLog != "" {
		t.inventory.files[t.lastLog] = t.lastWrite
		t.lastLog = ""
	}
}

// release must precede whatever removes a file or writes over it.
func (t *tracker) release(name string) error {
	if _, listed := t.durable()[name]; !listed {
		return nil
	}
	if err := t.change(func() { delete(t.inventory.files, name) }); err != nil {
		return err
	}
	return t.file.SyncData()
}

// suspect has the next start check a table, however large the store.
func (t *tracker) suspect(name string) error {
	return errors.Join(t.change(func() { t.inventory.suspect = name }), t.file.SyncData())
}

// durable returns all that is known to be durable, the last write included.
func (t *tracker) durable() map[string]prefix {
	t.mu.Lock()
	defer t.mu.Unlock()
	files := maps.Clone(t.inventory.files)
	if t.lastLog != "" {
		files[t.lastLog] = t.lastWrite
	}
	return files
}

// renew makes the inventory durable. A log has rested if it was not synced between two calls.
func (t *tracker) renew() error {
	t.mu.Lock()
	due := t.unsynced || t.lastLog != ""
	t.mu.Unlock()
	if !due {
		return nil
	}
	err := t.change(func() {
		if t.rested {
			t.listLastWrite()
		}
		t.rested = true
	})
	t.mu.Lock()
	t.unsynced = false
	t.mu.Unlock()
	return errors.Join(err, t.file.SyncData())
}

// close follows Pebble's.
func (t *tracker) close() error {
	return errors.Join(t.file.SyncData(), t.file.Close(), t.names.Close())
}
