package history

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// The layout of a log, in the Pebble format that is pinned.
const (
	logBlockBytes  = 32 << 10
	logHeaderBytes = 19 // checksum 4, length 2, type 1, log number 4, synced offset 8
	logTypeAt      = 6
	logNumberAt    = 7
	logSyncedAt    = 11
)

// A batch is one chunk of a log, or several if it spans blocks.
const (
	wholeChunk = 9 + iota
	firstChunk
	middleChunk
	lastChunk
)

type chunk struct {
	kind    byte
	synced  uint64 // grows with each sync of the log
	payload []byte
	gap     int // where the unreadable bytes just before it begin, or -1
}

// chunks yields all that can be read of the log with the given number, passing over what cannot.
func chunks(log []byte, number uint64) iter.Seq[chunk] {
	tag := binary.LittleEndian.AppendUint32(nil, uint32(number))
	return func(yield func(chunk) bool) {
		for next, gap := 0, -1; next+logHeaderBytes <= len(log); {
			left := logBlockBytes - next%logBlockBytes
			if left < logHeaderBytes {
				next += left // padding
				continue
			}
			if c, ok := readChunk(log[next:], tag); ok {
				c.gap, gap = gap, -1
				if !yield(c) {
					return
				}
				next += logHeaderBytes + len(c.payload)
				continue
			}
			if gap < 0 {
				gap = next
			}
			skip := bytes.Index(log[next+1+logNumberAt:], tag)
			if skip < 0 {
				return
			}
			next += 1 + skip
		}
	}
}

func readChunk(rest, tag []byte) (_ chunk, ok bool) {
	size := logHeaderBytes + int(binary.LittleEndian.Uint16(rest[4:]))
	if size > len(rest) || !bytes.HasPrefix(rest[logNumberAt:], tag) {
		return chunk{}, false
	}
	const mask = 0xa282ead8
	sum := crc32.Checksum(rest[logTypeAt:size], castagnoli)
	c := chunk{kind: rest[logTypeAt], synced: binary.LittleEndian.Uint64(rest[logSyncedAt:]), payload: rest[logHeaderBytes:size]}
	return c, (sum>>15|sum<<17)+mask == binary.LittleEndian.Uint32(rest)
}

// batches yields each batch of a log that is whole. One is valid until the next.
func batches(log []byte, number uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var batch []byte
		begun := false
		for c := range chunks(log, number) {
			if c.kind == wholeChunk || c.kind == firstChunk {
				batch, begun = batch[:0], true
			} else if c.gap >= 0 {
				begun = false
			}
			batch = append(batch, c.payload...)
			if begun && (c.kind == wholeChunk || c.kind == lastChunk) && !yield(batch) {
				return
			}
		}
	}
}

// findDamage looks for a gap between chunks that two syncs have followed. The first may
// have begun before the gap was written; the second cannot have.
//
// Pebble stops at the first bad chunk of its newest log, and takes it for a torn tail unless
// a later chunk says that the log had been synced past it. But the offset in a chunk
// leaves out whole blocks, so after large batches Pebble misses damage. The offset does
// grow with each sync, and that is enough to tell.
func findDamage(log []byte, number uint64) (at int, found bool) {
	gap, offsets := -1, map[uint64]bool{} // those seen since the gap
	for c := range chunks(log, number) {
		if gap < 0 {
			gap = c.gap
		}
		if gap >= 0 {
			offsets[c.synced] = true
		}
	}
	return gap, len(offsets) > 2
}
