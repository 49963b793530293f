package socket

import (
	"bytes"
	"hash/maphash"
	"sync"
)

// generationBytes is enough for clients that load the same table of a few thousand rows at about the same time.
const generationBytes = 4 << 20

// packSeed keeps a publisher from making its frames push out those of another.
var packSeed = maphash.MakeSeed()

// A packCache remembers what recent frames were packed to. It finds them by their content, so it
// needs to know nothing of why two clients are owed the same. The zero value is ready for use.
//
// When the newer of its two generations is full, the older is emptied and takes its place. So it makes no garbage.
type packCache struct {
	mu           sync.RWMutex
	newer, older generation
}

type generation struct {
	entries map[uint64]packEntry // by the hash of the frames
	bytes   []byte
}

// A packEntry has its frames in bytes[start:middle], and their packed form in bytes[middle:end].
type packEntry struct{ start, middle, end uint32 }

// get appends the packed form of frames to dst, if the cache has it.
func (c *packCache) get(dst, frames []byte) ([]byte, bool) {
	hash := maphash.Bytes(packSeed, frames)
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, g := range [...]*generation{&c.newer, &c.older} {
		if e, ok := g.entries[hash]; ok && bytes.Equal(g.bytes[e.start:e.middle], frames) {
			return append(dst, g.bytes[e.middle:e.end]...), true
		}
	}
	return dst, false
}

// put keeps a copy of both, unless they would not fit in a generation.
func (c *packCache) put(frames, packed []byte) {
	size := len(frames) + len(packed)
	if size > generationBytes {
		return
	}
	hash := maphash.Bytes(packSeed, frames)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.newer.bytes)+size > cap(c.newer.bytes) {
		c.newer, c.older = c.older, c.newer
		c.newer.empty()
	}
	g := &c.newer
	start := len(g.bytes)
	g.bytes = append(append(g.bytes, frames...), packed...)
	g.entries[hash] = packEntry{uint32(start), uint32(start + len(frames)), uint32(start + size)}
}

func (g *generation) empty() {
	if g.entries == nil {
		g.entries, g.bytes = make(map[uint64]packEntry), make([]byte, 0, generationBytes)
	}
	clear(g.entries)
	g.bytes = g.bytes[:0]
}
