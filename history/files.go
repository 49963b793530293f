package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/durable"
)

// A fileKind is the pattern of the names that Pebble gives to one kind of file. The star is
// the file's number, which all kinds take from one counter.
type fileKind string

const (
	logFile      fileKind = "*.log"
	tableFile    fileKind = "*.sst"
	manifestFile fileKind = "MANIFEST-*"
	optionsFile  fileKind = "OPTIONS-*"
)

// A marker is an empty file whose name is its value. One names the manifest in use, and one Pebble's format.
const (
	markerPrefix   = "marker."
	manifestMarker = markerPrefix + "manifest."
	formatMarker   = markerPrefix + "format-version."
)

// number returns the number in name, or zero if it is not of this kind.
func (k fileKind) number(name string) uint64 {
	prefix, suffix, _ := strings.Cut(string(k), "*")
	digits, hasPrefix := strings.CutPrefix(name, prefix)
	digits, hasSuffix := strings.CutSuffix(digits, suffix)
	number, err := strconv.ParseUint(digits, 10, 64)
	if !hasPrefix || !hasSuffix || err != nil {
		return 0
	}
	return number
}

func (k fileKind) matches(name string) bool {
	return k.number(name) != 0
}

func (k fileKind) name(number uint64) string {
	return strings.Replace(string(k), "*", fmt.Sprintf("%06d", number), 1)
}

// newest returns the highest number of this kind among names, or zero.
func (k fileKind) newest(names []string) (number uint64) {
	for _, name := range names {
		number = max(number, k.number(name))
	}
	return number
}

// holdsStore reports whether any of a store's files is among names. The first manifest
// alone is only what a crash leaves of making a store.
func holdsStore(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return name != manifestFile.name(1) && (inventoried(name) || tableFile.matches(name))
	})
}

// A directory is where the files of a store are.
type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(name string) string {
	return d.fs.PathJoin(d.path, name)
}

func (d directory) parent() directory {
	return directory{d.fs, d.fs.PathDir(d.path)}
}

func (d directory) sync() error {
	return durable.SyncDir(d.fs, d.path)
}

// create makes the directory and its parents durably, if they are missing.
func (d directory) create() error {
	if _, err := d.fs.Stat(d.path); !errors.Is(err, fs.ErrNotExist) || d.parent().path == d.path {
		return err
	}
	if err := d.parent().create(); err != nil {
		return err
	}
	if err := d.fs.MkdirAll(d.path, 0o755); err != nil {
		return err
	}
	return d.parent().sync()
}

func (d directory) read(name string) ([]byte, error) {
	file, err := d.fs.Open(d.join(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// write makes a durable file.
func (d directory) write(name string, content []byte) error {
	file, err := d.fs.Create(d.join(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close(), d.sync())
}
