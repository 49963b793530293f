package fanout

import (
	"hash/maphash"

	"github.com/tidegate/tidegate/internal/subject"
)

// mentions is the subjects that a replay has sent, as a Bloom filter: now and then it
// claims one too many, which costs a needless retraction.
type mentions [4]uint64

var mentionSeed = maphash.MakeSeed()

func (m *mentions) add(name subject.Subject) {
	hash := maphash.Comparable(mentionSeed, name)
	for i := range m {
		m[i] |= 1 << (hash >> (6 * i) & 63)
	}
}

func (m *mentions) merge(other mentions) {
	for i := range m {
		m[i] |= other[i]
	}
}

func (m *mentions) has(name subject.Subject) bool {
	with := *m
	with.add(name)
	return with == *m
}
