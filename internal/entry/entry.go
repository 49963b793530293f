// Package entry defines the changes of state that a journal puts in order.
//
// An entry is plain data and carries everything that applying it depends on: the
// node that accepts it writes its own time and policy in. Applying the same entries
// therefore gives the same state on any node, on any day, under any settings.
package entry

import (
	"math"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// An Entry is one atomic change of state.
type Entry interface {
	// Size estimates the bytes that the entry holds while it waits.
	Size() int64
}

// smallSize is the size of an entry, or a part of one, that holds no payload.
const smallSize = 128

// An Outcome is what applying an entry came to. An entry that failed changed nothing.
type Outcome struct {
	Results    []message.Result // of a Publish, one for each item
	Changed    int              // how many of a consumer's messages the entry moved; see also TrimMessages and Presence
	Unchanged  map[int]error    // of Acks, those that moved none, by index, each with its error if it failed
	Source     *SourceState     // of a Lease or an Ingest
	Attached   *MQTTAttached    // of an MQTTConnect
	Seq        uint64           // the head at an MQTTChange
	Erasure    uint64           // the number that an Erase has got
	Unfinished bool             // the entry ran into its bound on work, and another should follow
	Err        error
}

// A Barrier changes nothing. Once it is applied, so is every entry that was in the journal before it.
type Barrier struct{}

// A Place is a replicated journal's note of how far it has been applied. The journal adds
// it to a group, so that it is stored with that group's changes. It never travels.
type Place []byte

// FromPeer ends a group that another node has proposed, and so counts in its metrics. It never travels.
type FromPeer struct{}

// Urgent asks a journal to put an entry before its payer's others that wait. Only the entry inside is applied, or travels.
type Urgent struct{ Entry }

// Charged tells a journal whose share an entry takes; any other is the server's own. It goes
// around an [Urgent]. Only the entry inside is applied, or travels.
type Charged struct {
	Entry
	Payer     fair.Payer
	Impatient bool // it is refused if it has to wait long for room
}

// Publish adds messages, all of them or none.
type Publish struct {
	Time    int64
	Items   []Item
	MaxKeys uint64 // the entry fails rather than store more idempotency keys than this; see PastLimits
}

// PastLimits is the MaxKeys of a [Publish] that nothing may refuse for lack of room.
const PastLimits = math.MaxInt64

// An Item is a message without its seq and time, and the policy that applies to it.
type Item struct {
	Message     message.Message
	Guaranteed  bool
	MaxMessages uint64 // how many of the subject's messages to keep; zero is no limit
	Key         *Key
	Supersedes  subject.Set    // only of a guaranteed one
	IfSeq       *uint64        // the entry fails unless the subject's value has this seq or, for zero, there is none
	MaxText     int            // the bytes that an append may bring its text and their headers to
	Owner       *message.Owner // the connection with which its snapshot goes

	// IfSnapshotBefore, when set, skips the item unless the subject has a snapshot
	// older than this time. It keeps an expiry from removing a fresher value.
	IfSnapshotBefore int64
}

// A Key makes an item take effect once.
type Key struct {
	ID      Digest // of the user, the subject and the publisher's key
	Content Digest
	TTL     int64 // milliseconds
}

// A Digest is a truncated SHA-256.
type Digest [16]byte

// Trim removes all messages through a seq, which becomes the floor.
type Trim struct {
	Through uint64
}

// TrimSubjects removes the messages of single subjects, each through its own seq.
type TrimSubjects struct {
	Through map[subject.Subject]uint64
}

// ResumeRetention ends a pause of retention.
type ResumeRetention struct{}

// ForgetKeys removes about Limit idempotency keys that have expired by Time, oldest first.
type ForgetKeys struct {
	Time  int64
	Limit int
}

// ForgetSnapshots removes the snapshots of those subjects that had expired by the given time.
type ForgetSnapshots struct {
	Subjects  []subject.Subject
	ExpiredBy int64
}

// Size implements [Entry].
func (f ForgetSnapshots) Size() int64 { return smallSize + int64(len(f.Subjects))*(subject.MaxBytes+2) }

// Size implements [Entry].
func (Barrier) Size() int64 { return smallSize }

// Size implements [Entry].
func (ResumeRetention) Size() int64 { return smallSize }

// Size implements [Entry].
func (FromPeer) Size() int64 { return 0 }

// Size implements [Entry].
func (p Place) Size() int64 { return int64(len(p)) }

// Size implements [Entry].
func (p Publish) Size() int64 {
	size := int64(smallSize)
	for i := range p.Items {
		size += smallSize + p.Items[i].Message.Size()
		if p.Items[i].Owner != nil {
			size += smallSize / 2
		}
		for _, pattern := range p.Items[i].Supersedes {
			size += smallSize + int64(len(pattern))
		}
	}
	return size
}

// Size implements [Entry].
func (Trim) Size() int64 { return smallSize }

// Size implements [Entry].
func (t TrimSubjects) Size() int64 { return smallSize + int64(len(t.Through))*(subject.MaxBytes+12) }

// Size implements [Entry].
func (ForgetKeys) Size() int64 { return smallSize }
