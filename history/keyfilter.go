package history

import (
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/entry"
)

// A keyFilter is a Bloom filter of ids, with all the bits of one id in one block, which is one fetch from memory.
// With three bytes for each id, it takes about one absent id in 5,000 for present. It is stored as it is.
type keyFilter []byte

const filterBlockBytes = 32

func newKeyFilter(ids int) keyFilter {
	return make(keyFilter, (3*ids/filterBlockBytes+1)*filterBlockBytes)
}

// A probe is where an id is in any filter. Ids are hashes already.
type probe struct {
	place uint64 // of the block, as a fraction of 1<<32
	bits  [filterBlockBytes / 8]uint64
}

// probeFor leaves the first four bytes of the id to its [hint].
func probeFor(id entry.Digest) probe {
	p := probe{place: uint64(binary.BigEndian.Uint32(id[4:]))}
	for i := range p.bits {
		p.bits[i] = 1<<(id[8+2*i]%32) | 1<<(32+id[9+2*i]%32)
	}
	return p
}

func (f keyFilter) block(p *probe) *[filterBlockBytes]byte {
	number := p.place * uint64(len(f)/filterBlockBytes) >> 32
	return (*[filterBlockBytes]byte)(f[number*filterBlockBytes:])
}

func (f keyFilter) add(p *probe) {
	block := f.block(p)
	for i, bits := range &p.bits {
		binary.LittleEndian.PutUint64(block[8*i:], binary.LittleEndian.Uint64(block[8*i:])|bits)
	}
}

func (f keyFilter) mayHave(p *probe) bool {
	block := f.block(p)
	var missing uint64
	for i, bits := range &p.bits {
		missing |= bits &^ binary.LittleEndian.Uint64(block[8*i:])
	}
	return missing == 0
}
