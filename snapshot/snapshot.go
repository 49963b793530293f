// Package snapshot keeps the latest value of each subject in memory.
//
// A catch-up sends the snapshots as of one position, however slowly its reader takes
// them. To allow that without a copy for each reader, a version remembers the one that
// it replaced until it is settled. The owner settles versions in the order it put them.
//
// The latest deletions are kept beyond that, so that a reader that fell behind can be told
// what is gone without being sent all that is left.
package snapshot

import (
	"iter"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// The settled deletions that are kept take at most deletionsBytes.
const (
	deletionsBytes = 4 << 20
	deletionCost   = 400 // beside its message
)

// A Version is one retained message. A deleted message is a version that says "none".
type Version struct {
	push.Encoded
	Position   uint64
	Superseded uint64 // the position of the version that replaced it while it was recent, or zero
	LastSeq    uint64 // no version of the subject up to this one has a higher seq

	replaced *Version
	recent   bool // put and not yet settled
}

// A Store holds the versions. The zero value is empty.
// Reads may run together, but not beside a write.
type Store struct {
	latest subject.Table[*Version]
	bytes  int64 // of those in latest, without the settled deletions
	gone   int   // how many in latest are settled deletions

	deletions      []*Version // settled, oldest first; some have been replaced since
	deletionsBytes int

	// The highest position and LastSeq among the deletions that were dropped.
	forgotten, forgottenSeq uint64
}

// Restore adds a snapshot that is older than every position.
func (s *Store) Restore(m push.Encoded) {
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
	old := v.replaced
	if old == nil {
		v.LastSeq = max(v.Seq, s.forgottenSeq)
		return 0
	}
	v.LastSeq = max(v.Seq, old.LastSeq)
	if old.Deleted && !old.recent {
		s.gone--
	} else {
		s.bytes -= int64(old.Size())
	}
	if old.recent {
		old.Superseded = v.Position
		return 0
	}
	return old.Size()
}

// Settle forgets what v replaced. If v deleted its subject and is still the latest,
// it no longer counts, and is kept only until later deletions push it out.
func (s *Store) Settle(v *Version) {
	v.replaced, v.recent = nil, false
	if !v.Deleted || !s.isLatest(v) {
		return
	}
	s.bytes -= int64(v.Size())
	s.gone++
	s.deletions = append(s.deletions, v)
	s.deletionsBytes += deletionCost + v.Size()
	for s.deletionsBytes > deletionsBytes {
		s.dropOldestDeletion()
	}
}

func (s *Store) dropOldestDeletion() {
	v := s.deletions[0]
	s.deletions[0], s.deletions = nil, s.deletions[1:]
	s.deletionsBytes -= deletionCost + v.Size()
	if s.isLatest(v) {
		s.latest.Delete(v.Subject)
		s.gone--
		s.forgotten, s.forgottenSeq = max(s.forgotten, v.Position), max(s.forgottenSeq, v.LastSeq)
	}
}

func (s *Store) isLatest(v *Version) bool {
	latest, _ := s.latest.Get(v.Subject)
	return latest == v
}

// ForgotDeletionAfter reports whether [Store.Walk] may leave out a deletion that came after a position.
func (s *Store) ForgotDeletionAfter(position uint64) bool {
	return s.forgotten > position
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

// Len returns how many subjects have a version other than a settled deletion.
func (s *Store) Len() int {
	return s.latest.Len() - s.gone
}

// Bytes returns the size of those versions.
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
