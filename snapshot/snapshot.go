// Package snapshot keeps the latest value of each subject in memory.
//
// A catch-up sends the snapshots as of one position, however slowly its reader takes
// them. To allow that without a copy for each reader, a version remembers the one that
// it replaced until it is settled. The owner settles versions in the order it put them.
package snapshot

import (
	"iter"

	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Version is one retained message. A deleted message is a version that says "none".
type Version struct {
	protocol.Encoded
	Position   uint64
	Superseded uint64 // the position of the version that replaced it while it was recent, or zero

	replaced *Version
	recent   bool // put and not yet settled
}

// A Store holds the versions. The zero value is empty.
// Reads may run together, but not beside a write.
type Store struct {
	latest subject.Table[*Version]
	bytes  int64
}

// Restore adds a snapshot that is older than every position.
func (s *Store) Restore(m protocol.Encoded) {
	v := &Version{Encoded: m}
	s.Put(v)
	s.Settle(v)
}

// Put makes v the latest version of its subject. It returns the bytes of an older
// version that only v now keeps in memory, until it is settled.
func (s *Store) Put(v *Version) (pinned int) {
	v.replaced = s.latest.Set(v.Subject, v)
	v.recent = true
	s.bytes += int64(v.Size())
	if v.replaced == nil {
		return 0
	}
	s.bytes -= int64(v.replaced.Size())
	if v.replaced.recent {
		v.replaced.Superseded = v.Position
		return 0
	}
	return v.replaced.Size()
}

// Settle forgets what v replaced, and the whole subject if v deleted it and is still the latest.
func (s *Store) Settle(v *Version) {
	v.replaced, v.recent = nil, false
	if !v.Deleted {
		return
	}
	if latest, _ := s.latest.Get(v.Subject); latest == v {
		s.latest.Delete(v.Subject)
		s.bytes -= int64(v.Size())
	}
}

// Get returns the snapshot of a subject, or nil.
func (s *Store) Get(name subject.Subject) *Version {
	if v, ok := s.latest.Get(name); ok && !v.Deleted {
		return v
	}
	return nil
}

// Recent yields the versions of a subject that are not yet settled, newest first.
func (s *Store) Recent(name subject.Subject) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		v, _ := s.latest.Get(name)
		for v != nil && v.recent && yield(v) {
			v = v.replaced
		}
	}
}

// Len returns how many subjects have a version.
func (s *Store) Len() int {
	return s.latest.Len()
}

// Bytes returns the size of the latest versions.
func (s *Store) Bytes() int64 {
	return s.bytes
}

// Walk visits the versions that the selected subjects had at a position, deletions
// included, and pauses like [subject.Table.Walk]. Where that version has been
// forgotten, it visits the oldest that is still known.
func (s *Store) Walk(set subject.Set, after subject.Subject, position uint64, visit func(*Version) bool) (last subject.Subject, done bool) {
	const effort = 2048 // some tens of microseconds under the owner's lock
	return s.latest.Walk(set, after, effort, func(_ subject.Subject, v *Version) bool {
		for v != nil && v.recent && v.Position > position {
			v = v.replaced
		}
		return v == nil || visit(v)
	})
}
