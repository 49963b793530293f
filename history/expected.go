package history

import (
	"errors"
	"io/fs"
)

// A store that is gone cannot say so itself. So a single node leaves a note beside it.
const (
	expectedSuffix = ".expected"
	expectedNote   = "This data directory has had a store. While this file exists, a single node does not start without one.\n"
)

func expected(dir directory) (bool, error) {
	_, err := dir.fs.Stat(dir.fs.PathJoin(dir.path) + expectedSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// expect leaves the note, for a store that exists.
func expect(dir directory) error {
	if noted, err := expected(dir); noted || err != nil {
		return err
	}
	return dir.parent().write(dir.fs.PathBase(dir.path)+expectedSuffix, []byte(expectedNote))
}

// checkPresent returns a [DamagedError] if there has been a store in dir and is none now.
func checkPresent(dir directory) error {
	if noted, err := expected(dir); !noted {
		return err
	}
	names, err := dir.fs.List(dir.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !holdsStore(names) {
		return &DamagedError{Dir: dir.path, Damage: []Damage{damagef(dir.fs.PathBase(dir.path), "is missing or empty, and there has been a store in it")}}
	}
	return nil
}
