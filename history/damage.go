package history

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

// Damage is what is wrong with one file of a store.
type Damage struct {
	File  string
	Fault string // goes on from the file's name, as in "is missing"
}

func (d Damage) Error() string {
	return d.File + " " + d.Fault
}

func damagef(file, format string, args ...any) Damage {
	return Damage{File: file, Fault: fmt.Sprintf(format, args...)}
}

// blame turns a failure to read a file into [Damage], unless the cause lies outside the
// file, as with a lack of permission.
func blame(file string, err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return damagef(file, "is missing")
	case fromSystem && errno != syscall.EIO:
		return err
	default:
		return unreadable(file, err)
	}
}

func unreadable(file string, err error) Damage {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return damagef(file, "cannot be read (%s)", strings.TrimPrefix(cause, "pebble: file 000000: ")) // outside a database, it has no number
}

// A DamagedError says that a store must not be served, and what its operator can do.
type DamagedError struct {
	Dir    string
	Damage []Damage
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the store in %s is damaged: %s. Nothing has been deleted. "+
		"Restore a backup with `tidegate restore`; or, in a cluster, move the store aside and start the node, which then rejoins; "+
		"or keep what can be read with `tidegate repair --accept-loss`, which makes clients resync", e.Dir, e.files())
}

// files lists the first few.
func (e *DamagedError) files() string {
	const maxListed = 5
	var list []string
	for _, d := range e.Damage[:min(maxListed, len(e.Damage))] {
		list = append(list, d.Error())
	}
	if len(e.Damage) > maxListed {
		list = append(list, fmt.Sprintf("and %d more", len(e.Damage)-maxListed))
	}
	return strings.Join(list, "; ")
}
