package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble stops at the first bad chunk of its newest log, and takes it for a torn tail unless
// a later chunk says that the log had been synced past it. But the offset in a chunk
// leaves out whole blocks, so after large batches Pebble misses damage, and drops acknowledged writes
// without a word. The offset does grow with each sync, and that is enough to tell.

// The layout of a log, in the Pebble format that is pinned.
const (
	logBlockBytes  = 32 << 10
	logHeaderBytes = 19 // checksum 4, length 2, type 1, log number 4, synced offset 8
	logNumberAt    = 7
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkLogs returns an error if a log in dir is damaged in a part that had been synced.
func checkLogs(fsys vfs.FS, dir string) error {
	names, err := fsys.List(dir)
	for _, name := range names {
		number, notALog := strconv.ParseUint(strings.TrimSuffix(name, ".log"), 10, 64)
		if notALog != nil {
			continue
		}
		file, err := fsys.Open(fsys.PathJoin(dir, name))
		if err != nil {
			return err
		}
		log, err := io.ReadAll(file)
		if _ = file.Close(); err != nil {
			return err
		}
		if at, found := findDamage(log, uint32(number)); found {
			return fmt.Errorf("%w: %s is unreadable at byte %d, and was synced beyond that", errDamaged, name, at)
		}
	}
	return err
}

// findDamage looks for a gap between chunks that two syncs have followed. The first may
// have begun before the gap was written; the second cannot have.
func findDamage(log []byte, number uint32) (at int, found bool) {
	tag := binary.LittleEndian.AppendUint32(nil, number)
	gap, offsets := -1, map[uint64]bool{} // those seen since the gap
	for next := 0; next+logHeaderBytes <= len(log); {
		if left := logBlockBytes - next%logBlockBytes; left < logHeaderBytes {
			next += left // padding
			continue
		}
		if size, synced, ok := readChunk(log[next:], tag); ok {
			if next += size; gap >= 0 {
				offsets[synced] = true
			}
			continue
		}
		if gap < 0 {
			gap = next
		}
		skip := bytes.Index(log[next+1+logNumberAt:], tag)
		if skip < 0 {
			break
		}
		next += 1 + skip
	}
	return gap, len(offsets) > 2
}

func readChunk(rest, tag []byte) (size int, synced uint64, ok bool) {
	size = logHeaderBytes + int(binary.LittleEndian.Uint16(rest[4:]))
	if size > len(rest) || !bytes.HasPrefix(rest[logNumberAt:], tag) {
		return 0, 0, false
	}
	const mask = 0xa282ead8
	sum := crc32.Checksum(rest[6:size], castagnoli)
	return size, binary.LittleEndian.Uint64(rest[11:]), (sum>>15|sum<<17)+mask == binary.LittleEndian.Uint32(rest)
}
