package snapshot

import (
	"encoding/binary"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// maxPacked bounds the snapshots that are packed. A larger one would save too small a part to be worth the copy.
const maxPacked = 4 << 10

// held is the latest version of a subject, in one of two forms. The zero value is none.
type held struct {
	version *Version
	packed  []byte // settled; never changed, since readers share it
}

// get returns the version, which is a copy if it is packed, or nil.
func (h held) get(name subject.Subject) *Version {
	if h.packed == nil {
		return h.version
	}
	v := new(Version)
	v.unpack(name, h.packed)
	return v
}

func (v *Version) packable() bool {
	return v.size <= maxPacked && !v.Deleted && !v.released && !v.erased && !v.Grown()
}

func (v *Version) pack() held {
	var scratch [4 * binary.MaxVarintLen64]byte
	return held{packed: v.Pack(record.AppendUints(scratch[:0], v.Position, v.LastSeq-v.Seq, uint64(v.size), record.Flags(v.hides)))}
}

// unpack sets all the fields in which two versions that can be packed differ.
func (v *Version) unpack(name subject.Subject, packed []byte) {
	r := record.Reader{Rest: packed}
	v.Position, v.LastSeq, v.size, v.hides = r.Uint(), r.Uint(), int32(r.Uint()), r.Uint() != 0
	v.Unpack(name, r.Rest)
	v.LastSeq += v.Seq
}
