package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	pebblerecord "github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/record"
)

// A manifest is what Pebble's manifest says, as far as that can be read.
type manifest struct {
	name      string
	tables    map[string]int64 // their sizes
	oldestLog uint64           // the logs below this number are in the tables
	edits     int
	torn      bool // something unreadable follows the edits
}

func readManifest(dir directory, name string) (manifest, error) {
	m := manifest{name: name}
	content, err := dir.read(name)
	if err != nil {
		return m, blame(name, err)
	}
	for edits := pebblerecord.NewReader(bytes.NewReader(content), 0); ; m.edits++ {
		var edit []byte
		next, err := edits.Next()
		if err == nil {
			edit, err = io.ReadAll(next)
		}
		if err != nil {
			m.torn = !errors.Is(err, io.EOF)
			break
		}
		m.oldestLog = max(m.oldestLog, oldestLogOf(edit))
	}
	// A manifest begins with a copy of the last one's state. Except in a new store, one edit more precedes its marker.
	if m.edits < int(min(manifestFile.number(name), 2)) {
		return m, damagef(name, "is cut short or unreadable")
	}
	m.tables, err = tablesOf(name, content)
	return m, blame(name, err)
}

// oldestLogOf reads the start of an edit, whose fields come in a fixed order, each after its tag.
func oldestLogOf(edit []byte) uint64 {
	const comparerTag, oldestLogTag = 1, 2
	r := record.Reader{Rest: edit}
	tag := r.Uint()
	if tag == comparerTag {
		r.Field()
		tag = r.Uint()
	}
	if tag != oldestLogTag {
		return 0
	}
	return r.Uint()
}

// tablesOf has Pebble read a manifest alone, in memory, so that no other file can get in the way.
func tablesOf(name string, content []byte) (map[string]int64, error) {
	alone := directory{fs: vfs.NewMem(), path: "/"}
	err := errors.Join(
		alone.write(name, content),
		alone.write(manifestMarker+"000001."+name, nil),
		alone.write(fmt.Sprint(formatMarker, "000001.", pebbleFormat), nil),
	)
	if err != nil {
		return nil, err
	}
	db, err := pebble.Open(alone.path, &pebble.Options{
		FS: alone.fs, ReadOnly: true, DisableConsistencyCheck: true, Logger: pebbleLog{slog.New(slog.DiscardHandler)},
	})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	tables := map[string]int64{}
	for _, level := range db.DebugCurrentVersion().Levels { // SSTables would want the files
		for table := range level.All() {
			tables[tableFile.name(uint64(table.TableBacking.DiskFileNum))] = int64(table.TableBacking.Size)
		}
	}
	return tables, nil
}
