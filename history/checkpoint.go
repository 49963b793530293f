package history

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Checkpoint writes a copy of the store into a new directory, by hard links where it can.
// It checks the copy as a start would, and [OpenCopy] checks the rest.
func (s *Store) Checkpoint(dir string) error {
	s.retired.removing.RLock()
	defer s.retired.removing.RUnlock()
	return s.read(func(*pebble.Iterator) error {
		if err := errors.Join(s.unsaved.save(s.db), s.db.LogData(nil, pebble.Sync)); err != nil {
			return err
		}
		written := s.tracker.durable()
		if err := s.db.Checkpoint(dir); err != nil {
			return err
		}
		err := seal(directory{s.dir.fs, dir}, written)
		if damage, ok := errors.AsType[Damage](err); ok {
			s.meet(damage)
		}
		return err
	})
}

// seal gives a checkpoint its inventory. Pebble copies logs and the manifest from the disk
// as it finds them, so they are compared with what was written.
func seal(dir directory, written map[string]prefix) error {
	names, err := dir.fs.List(dir.path)
	if err != nil {
		return err
	}
	v := inventory{files: map[string]prefix{}}
	for _, name := range names {
		if !inventoried(name) {
			continue
		}
		if err := written[name].check(dir, name); err != nil {
			return err
		}
		content, err := dir.read(name)
		if err != nil {
			return err
		}
		v.files[name] = prefix{}.extend(content)
	}
	if err := dir.write(inventoryFile, v.encode()); err != nil {
		return err
	}
	found, err := inspectFiles(dir, someTables)
	if err == nil && len(found.damage) > 0 {
		return found.damage[0]
	}
	return err
}
