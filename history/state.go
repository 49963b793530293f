package history

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// State is the store's totals after a batch.
type State struct {
	Head        uint64 // seq of the newest guaranteed message
	Floor       uint64 // all messages through this seq are gone
	Bytes       int64  // logical size of the messages kept
	Time        int64  // of the newest message
	Trims       uint64 // how many times the mark of a subject has moved
	Keys        uint64 // idempotency keys kept
	Consumers   uint64 // how many were ever defined; the id of the newest
	Revocations uint64 // how many were ever made
	Lineage     Lineage
	Place       []byte // how far a cluster's journal has been applied; empty on a single node

	Level    member.Level
	Members  member.Table // empty on a single node
	Digest   uint64       // of all that a cluster's journal has changed in this epoch, from the shared level on
	Diverged string       // why this node's store is known to differ from its cluster's, if it is
	Pause    Pause
	Erasures Erasures

	Pinned    uint64 // messages that have a pin
	Kept      uint64 // messages that are trimmed, and still stored for consumers
	KeptBytes int64

	keysFrom   int64  // no key expires before this time
	keyRecords uint64 // how many the log of keys ever had; the number of the newest
}

func (s *State) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, s.Head, s.Floor, uint64(s.Bytes), uint64(s.Time), s.Trims, s.Keys, uint64(s.keysFrom), s.Consumers, s.Revocations)
	if s.Level <= member.First { // whose nodes must get the same fingerprint
		return dst
	}
	return record.AppendUints(dst, uint64(s.Level), s.Digest, s.Pinned, s.Kept, uint64(s.KeptBytes), s.keyRecords)
}

func (s *State) decode(r *record.Reader) error {
	s.Head, s.Floor, s.Bytes, s.Time = r.Uint(), r.Uint(), r.Int(), r.Int()
	s.Trims, s.Keys, s.keysFrom, s.Consumers = r.Uint(), r.Uint(), r.Int(), r.Uint()
	s.Revocations = r.Uint()
	if r.More() {
		s.Level, s.Digest = member.Level(r.Uint()), r.Uint()
		s.Pinned, s.Kept, s.KeptBytes, s.keyRecords = r.Uint(), r.Uint(), r.Int(), r.Uint()
	}
	return nil
}

// TimeFor returns the time for messages that were accepted at the given one. Times do
// not step back, so that history is in order of time too, unless a clock has plainly been reset.
func (s *State) TimeFor(accepted int64) int64 {
	const reset = 10 * 60 * 1000
	if accepted < s.Time-reset {
		return accepted
	}
	return max(accepted, s.Time)
}

// Blank reports whether nothing has ever been published, defined or revoked.
func (s *State) Blank() bool {
	return s.Time == 0 && s.Consumers == 0 && s.Revocations == 0
}

// Fingerprint tells this exact state from any earlier or later one. All blank states share theirs.
func (s *State) Fingerprint() string {
	if s.Blank() {
		return "blank"
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(append(record.AppendUints(s.appendTo(nil), s.Epoch()), s.Place...)))
}

// KeysDue reports whether an idempotency key may have expired by now.
func (s *State) KeysDue(now int64) bool {
	return s.Keys > 0 && s.keysFrom <= now
}

// maxEpochs bounds the lineage. A cursor that has slept through more starts is unknown.
const maxEpochs = 4096

// A Lineage is the epochs whose seqs this history continues, oldest first. It is never changed in place.
type Lineage struct {
	Delivery message.QoS
	Start    uint64 // the head when it began; changes before that may be missing from history
	epochs   []epoch
}

type epoch struct {
	id  uint64
	end uint64 // its last seq; unset while it is the current one
}

// NewEpochID returns a random id, which is never zero.
func NewEpochID() uint64 {
	return max(1, rand.Uint64())
}

// Epoch returns the current epoch.
func (s *State) Epoch() uint64 {
	if len(s.Lineage.epochs) == 0 {
		return 0
	}
	return s.Lineage.epochs[len(s.Lineage.epochs)-1].id
}

// Knows reports whether seq of the given epoch is a place in this history.
func (s *State) Knows(id, seq uint64) bool {
	if id == s.Epoch() {
		return seq <= s.Head
	}
	return slices.ContainsFunc(s.Lineage.epochs, func(e epoch) bool { return e.id == id && seq <= e.end })
}

// EpochOf returns the oldest known epoch that seq is a place in. The two name one message for good.
func (s *State) EpochOf(seq uint64) uint64 {
	epochs := s.Lineage.epochs
	return epochs[sort.Search(len(epochs)-1, func(i int) bool { return epochs[i].end >= seq })].id
}

// next returns the lineage in which the current epoch ends at head and id begins.
func (l Lineage) next(id, head uint64, delivery message.QoS) Lineage {
	var epochs []epoch
	start := head
	if l.Delivery == delivery && len(l.epochs) > 0 {
		epochs = slices.Clone(l.epochs[max(0, len(l.epochs)+1-maxEpochs):])
		epochs[len(epochs)-1].end, start = head, l.Start
	}
	return Lineage{Delivery: delivery, Start: start, epochs: append(epochs, epoch{id: id})}
}

func (l Lineage) appendTo(dst []byte) []byte {
	dst = record.AppendUints(dst, record.Flags(l.Delivery == message.Guaranteed), l.Start)
	for _, e := range l.epochs {
		dst = record.AppendUints(dst, e.id, e.end)
	}
	return dst
}

func (l *Lineage) decode(r *record.Reader) error {
	l.Delivery, l.Start = message.QoSOf(r.Uint()), r.Uint()
	for r.More() {
		l.epochs = append(l.epochs, epoch{id: r.Uint(), end: r.Uint()})
	}
	return nil
}
