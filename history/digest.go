package history

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// A digest sums up what one batch changes. Nodes make the same changes, though not in the
// same order, so it is a sum of hashes. A nil digest is that of a batch which nobody compares.
type digest struct {
	sum uint64
}

// add notes a write. The value of a deletion is nil.
func (d *digest) add(key, value []byte) {
	if d == nil {
		return
	}
	var hash xxhash.Digest
	hash.ResetWithSeed(xxhash.Sum64(key))
	_, _ = hash.Write(value) // never fails
	d.sum += hash.Sum64()
}

// after returns the running digest of a store once the batch has left it in the given state.
func (d *digest) after(s *State) uint64 {
	return xxhash.Sum64(append(binary.BigEndian.AppendUint64(s.appendTo(nil), d.sum), s.Place...))
}
