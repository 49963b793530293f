package history

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/record"
)

// inventoryFile lies among Pebble's files, so that it goes wherever they are moved or copied.
const inventoryFile = "INVENTORY"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An inventory says which files a store must have. Pebble cannot know that: it takes a log or
// a manifest that ends early for one that a crash has interrupted, and a store without a
// marker for a new one. Tables are left out, because the manifest lists them and they have checksums.
type inventory struct {
	files   map[string]prefix
	suspect string // a table in which the last run met damage
}

// A prefix is the part of a file that is known to be durable.
type prefix struct {
	size int64
	sum  uint32
}

func (p prefix) extend(data []byte) prefix {
	return prefix{p.size + int64(len(data)), crc32.Update(p.sum, castagnoli, data)}
}

// check returns [Damage] unless the named file begins with p.
func (p prefix) check(dir directory, name string) error {
	content, err := dir.read(name)
	switch {
	case err != nil:
		return blame(name, err)
	case int64(len(content)) < p.size:
		return damagef(name, "has %d bytes, and %d were written to it", len(content), p.size)
	case crc32.Checksum(content[:p.size], castagnoli) != p.sum:
		return damagef(name, "differs from what was written to it")
	}
	return nil
}

// inventoried reports whether a file is of a kind that inventories list.
func inventoried(name string) bool {
	return logFile.matches(name) || manifestFile.matches(name) || optionsFile.matches(name) || strings.HasPrefix(name, markerPrefix)
}

// encode gives a checksum and a length, and then the content. So it can be written over a longer one.
func (v inventory) encode() []byte {
	content := record.AppendField(make([]byte, 0, 512), v.suspect)
	for name, p := range v.files {
		content = record.AppendUints(record.AppendField(content, name), uint64(p.size), uint64(p.sum))
	}
	return record.AppendField(binary.BigEndian.AppendUint32(nil, crc32.Checksum(content, castagnoli)), content)
}

// readInventory reports false if a store with the given files has no inventory that can be relied on.
func readInventory(dir directory, names []string) (v inventory, found bool, _ error) {
	none := inventory{files: map[string]prefix{}}
	stored, err := dir.read(inventoryFile)
	if errors.Is(err, fs.ErrNotExist) {
		return none, false, nil
	}
	if err != nil {
		return none, false, blame(inventoryFile, err)
	}
	r := record.Reader{Rest: stored}
	sum, content := r.Bytes(4), r.Field()
	if r.Damaged || len(content) == 0 || binary.BigEndian.Uint32(sum) != crc32.Checksum(content, castagnoli) {
		return none, false, nil
	}

	r = record.Reader{Rest: content}
	v = inventory{files: map[string]prefix{}, suspect: string(r.Field())}
	for r.More() {
		name := string(r.Field())
		v.files[name] = prefix{size: r.Int(), sum: uint32(r.Uint())}
	}
	// Each opening replaces the options file. So if that has happened unrecorded, a program
	// that keeps no inventory has had the store since.
	listed := optionsFile.newest(slices.Collect(maps.Keys(v.files)))
	outdated := listed != 0 && listed < optionsFile.newest(names) && !slices.Contains(names, optionsFile.name(listed))
	if r.Damaged || outdated {
		return none, false, nil
	}
	return v, true, nil
}
