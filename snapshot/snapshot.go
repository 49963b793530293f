// Package snapshot keeps the latest value of each subject in memory.
//
// A catch-up sends the snapshots as of one position, however slowly its reader takes
// them. To allow that without a copy for each reader, a version remembers the one that
// it replaced until it is settled. The owner settles versions in the order it put them.
//
// The latest deletions are kept beyond that, so that a reader that fell behind can be told
// what is gone without being sent all that is left.
//
// A settled snapshot can be packed into one record, from which readers get a copy of its version.
//
// An expired snapshot is released: only a stub of it stays, until its owner deletes that too.
package snapshot

import (
	"iter"
	"slices"

	"github.com/tidegate/tidegate/internal/message"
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
	size     int32 // before it was released
	recent   bool  // put and not yet settled
	released bool
	hides    bool
	erased   bool
}

// Keep returns the message of a version that [Store.Walk] visits, for use after the visit.
func (v *Version) Keep() *push.Encoded {
	if v.Unpacked() {
		return new(v.Encoded)
	}
	return &v.Encoded
}

// Erase says that nobody may be sent v any more. Unless it is a deletion, it must have been replaced.
func (v *Version) Erase() { v.erased = true }

// Erased reports whether Erase has been called.
func (v *Version) Erased() bool { return v.erased }

// Released reports whether v has expired and no longer counts as a snapshot.
func (v *Version) Released() bool { return v.released }

// Hides reports whether an older value of the subject may outlast v. A reader that
// has such a value, or is replayed one, must be told when v has expired.
func (v *Version) Hides() bool { return v.hides }

// Replaced returns the version before v, or nil if there was none or v is settled.
func (v *Version) Replaced() *Version { return v.replaced }

// Sizes are what the latest versions take, without the deletions: the owner
// bounds those that are recent, and deletionsBytes the others.
type Sizes struct {
	Snapshots int
	Released  int
	Retained  int   // how many of both are the retained messages of MQTT topics
	Bytes     int64 // of the snapshots, and of the subjects of those released
	DiskBytes int64 // of both in full
}

// add counts v, or with a sign of -1 takes it off.
func (s *Sizes) add(v *Version, sign int) {
	switch {
	case v.Deleted:
		return
	case v.released:
		s.Released += sign
		s.Bytes += int64(sign * len(v.Subject))
	default:
		s.Snapshots += sign
		s.Bytes += int64(sign * int(v.size))
	}
	s.DiskBytes += int64(sign * int(v.size))
	if v.Subject.IsRetained() {
		s.Retained += sign
	}
}

// A Store holds the versions. The zero value is empty.
// Reads may run together, but not beside a write.
type Store struct {
	latest      subject.Table[held]
	sizes       Sizes
	firstExpiry int64 // among the versions put since it was last taken, or zero

	deletions      []*Version // settled, oldest first; some have been replaced since
	deletionsBytes int

	// The highest position and LastSeq among the deletions that were dropped.
	forgotten, forgottenSeq uint64
}

// Restore adds the first snapshot of a subject, which is older than every position. The caller says whether it [Version.Hides].
func (s *Store) Restore(m push.Encoded, hides bool) {
	v := Version{Encoded: m, LastSeq: m.Seq, size: int32(m.Size()), hides: hides}
	s.count(&v)
	if v.packable() {
		s.latest.Set(v.Subject, v.pack())
	} else {
		s.latest.Set(v.Subject, held{version: new(v)})
	}
	if v.Expired() {
		s.Release(v.Subject, v.ExpiresAt)
	}
}

// count notes a new latest version.
func (s *Store) count(v *Version) {
	s.sizes.add(v, 1)
	if v.ExpiresAt != 0 && (s.firstExpiry == 0 || v.ExpiresAt < s.firstExpiry) {
		s.firstExpiry = v.ExpiresAt
	}
}

// Put makes v the latest version of its subject. It returns the bytes of an older
// version that only v now keeps in memory, until it is settled.
func (s *Store) Put(v *Version) (pinned int) {
	v.replaced = s.latest.Set(v.Subject, held{version: v}).get(v.Subject)
	v.recent, v.size = true, int32(v.Size())
	s.count(v)
	old := v.replaced
	if old == nil {
		v.LastSeq = max(v.Seq, s.forgottenSeq)
		return 0
	}
	v.LastSeq = max(v.Seq, old.LastSeq)
	v.hides = !old.Deleted && (old.hides || old.ExpiresAt == 0 || old.ExpiresAt > v.ExpiresAt)
	s.sizes.add(old, -1)
	if old.recent {
		old.Superseded = v.Position
	}
	if old.recent && (!old.Grown() || v.Grown()) { // of a text, only the recent pieces have been counted
		return 0
	}
	return old.Size()
}

// Settle forgets what v replaced. If v deleted its subject and is still the latest,
// it is kept only until later deletions push it out.
func (s *Store) Settle(v *Version) {
	v.replaced, v.recent = nil, false
	if v.released && s.isLatest(v) {
		s.leaveStub(v)
	}
	if !v.Deleted || !s.isLatest(v) {
		return
	}
	s.deletions = append(s.deletions, v)
	s.deletionsBytes += deletionCost + v.Size()
	for s.deletionsBytes > deletionsBytes {
		s.dropOldestDeletion()
	}
}

// Pack has a version that was just settled take less memory, unless it has been replaced. It
// is a copy that stays, so this is no gain if someone keeps v.
func (s *Store) Pack(v *Version) {
	if v.packable() && s.isLatest(v) {
		s.latest.Set(v.Subject, v.pack())
	}
}

// Release gives up the memory of a subject's snapshot if that had expired by the given time.
// A recent one stops counting at once, and becomes a stub when it is settled.
func (s *Store) Release(name subject.Subject, expiredBy int64) {
	v := s.Get(name)
	if v == nil || v.released || !message.Expired(v.ExpiresAt, expiredBy) {
		return
	}
	s.sizes.add(v, -1)
	v.released = true
	s.sizes.add(v, 1)
	if !v.recent {
		s.leaveStub(v)
	}
}

// leaveStub replaces v rather than change it, since a reader may still hold its message.
func (s *Store) leaveStub(v *Version) {
	stub := *v
	stub.Encoded = v.Stub()
	s.latest.Set(v.Subject, held{version: &stub})
}

// TakeFirstExpiry returns the earliest expiry among the versions put since the last call, or zero.
func (s *Store) TakeFirstExpiry() int64 {
	first := s.firstExpiry
	s.firstExpiry = 0
	return first
}

func (s *Store) dropOldestDeletion() {
	v := s.deletions[0]
	s.deletions[0], s.deletions = nil, s.deletions[1:]
	s.deletionsBytes -= deletionCost + v.Size()
	if s.isLatest(v) {
		s.latest.Delete(v.Subject)
		s.forgotten, s.forgottenSeq = max(s.forgotten, v.Position), max(s.forgottenSeq, v.LastSeq)
	}
}

func (s *Store) isLatest(v *Version) bool {
	if v.Superseded != 0 { // which spares a busy subject the lookup
		return false
	}
	latest, _ := s.latest.Get(v.Subject)
	return latest.version == v
}

// Deletions yields the settled deletions that are kept.
func (s *Store) Deletions() iter.Seq[*Version] {
	return slices.Values(s.deletions)
}

// ForgotDeletionAfter reports whether [Store.Walk] may leave out a deletion that came after a position.
func (s *Store) ForgotDeletionAfter(position uint64) bool {
	return s.forgotten > position
}

// Get returns the snapshot of a subject, or nil. It may have expired.
func (s *Store) Get(name subject.Subject) *Version {
	latest, _ := s.latest.Get(name)
	if v := latest.get(name); v != nil && !v.Deleted {
		return v
	}
	return nil
}

// Recent yields the versions of a subject that are not yet settled, newest first.
func (s *Store) Recent(name subject.Subject) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		latest, _ := s.latest.Get(name)
		v := latest.version
		for v != nil && v.recent && yield(v) {
			v = v.replaced
		}
	}
}

// Sizes returns them as they are now.
func (s *Store) Sizes() Sizes {
	return s.sizes
}

// Walk visits the versions that the selected subjects had at a position, deletions
// included, and pauses like [subject.Table.Walk]. Where that version has been
// forgotten, it visits the oldest that is still known. A version is valid only during its visit: see [Version.Keep].
func (s *Store) Walk(set subject.Set, after subject.Subject, position uint64, effort int, visit func(*Version) bool) (last subject.Subject, done bool) {
	var lent *Version
	return s.latest.Walk(set, after, effort, func(name subject.Subject, latest held) bool {
		v := latest.version
		if v == nil {
			if lent == nil {
				lent = new(Version)
			}
			lent.unpack(name, latest.packed)
			return visit(lent)
		}
		for v != nil && v.recent && v.Position > position {
			v = v.replaced
		}
		return v == nil || visit(v)
	})
}
