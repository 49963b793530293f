package testkit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A Harm is something that can happen to a file.
type Harm string

// The harms.
const (
	Flip   Harm = "flip"
	Cut    Harm = "cut"
	Empty  Harm = "empty"
	Remove Harm = "remove"
)

// Harms lists them all.
var Harms = []Harm{Flip, Cut, Empty, Remove}

// Do harms a file, at a random place if it needs one. It reports false if the file is empty and stays as it is.
func (h Harm) Do(t testing.TB, disk vfs.FS, path string, rng *rand.Rand) bool {
	t.Helper()
	content := ReadFile(t, disk, path)
	switch {
	case h == Remove:
		if err := disk.Remove(path); err != nil {
			t.Fatal(err)
		}
		return true
	case len(content) == 0:
		return false
	case h == Flip:
		content[rng.IntN(len(content))] ^= 1 << rng.IntN(8)
	case h == Cut:
		content = content[:rng.IntN(len(content))]
	case h == Empty:
		content = nil
	}
	WriteFile(t, disk, path, content)
	return true
}

// ReadFile returns the content of a file.
func ReadFile(t testing.TB, disk vfs.FS, path string) []byte {
	t.Helper()
	content, err := readFile(disk, path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func readFile(disk vfs.FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Close())
}

// WriteFile replaces a file.
func WriteFile(t testing.TB, disk vfs.FS, path string, content []byte) {
	t.Helper()
	file, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.Write(slices.Clone(content))
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

// Files returns the content of each file in a directory, by name.
func Files(t testing.TB, disk vfs.FS, dir string) map[string]string {
	t.Helper()
	names, err := disk.List(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, name := range names {
		content, err := readFile(disk, disk.PathJoin(dir, name))
		if errors.Is(err, fs.ErrNotExist) { // an open store removes obsolete files in the background
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(content)
	}
	return files
}

// DiskWith returns a disk in memory that has the given files in a directory.
func DiskWith(t testing.TB, dir string, files map[string]string) *vfs.MemFS {
	t.Helper()
	disk := vfs.NewMem()
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		WriteFile(t, disk, disk.PathJoin(dir, name), []byte(content))
	}
	return disk
}

// EachHarm calls check with a new disk for each harm to each of the files, which it puts in dir.
func EachHarm(t *testing.T, dir string, files map[string]string, seed uint64, check func(t *testing.T, disk vfs.FS, name string, harm Harm)) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, harm := range Harms {
			disk := DiskWith(t, dir, files)
			if harm.Do(t, disk, disk.PathJoin(dir, name), rng) {
				t.Run(fmt.Sprintf("SEED=%d %s %s", seed, harm, name), func(t *testing.T) { check(t, disk, name, harm) })
			}
		}
	}
}
