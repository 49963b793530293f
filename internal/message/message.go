// Package message defines what is published and delivered.
package message

import "github.com/tidegate/tidegate/internal/subject"

// A Message is one value of a subject, or the removal of its snapshot.
type Message struct {
	Subject   subject.Subject
	Seq       uint64          // zero for a standard message
	Time      int64           // milliseconds since 1970
	Data      []byte          // compact JSON, unless Binary
	ReplyTo   subject.Subject // where its publisher awaits an answer, if anywhere
	ExpiresAt int64           // the time from which it is not sent; zero for never
	Origin    uint64          // a hash of the place in a broker that a bridge read it from, or zero; never on the wire
	From      string          // the publisher's user, where a rule asks for that
	Headers   Headers
	MQTT      MQTT
	Binary    bool
	Retained  bool // it replaces the subject's snapshot
	Deleted   bool // it removes the subject's snapshot, and has no data
	Append    bool // its data is a string, which is added to the snapshot

	// These matter only to consumers, and are never on the wire.
	Lapsed    bool  // it is a deletion by the server that is no job: for snapshot_ttl, or of a standard ephemeral value
	Rank      Rank  // of its rule's priority
	DeliverAt int64 // the time before which no consumer gets it; zero for none

	// These matter only to retention, and only history stores them.
	Publisher uint64        // a hash of the user whom it is charged to, or zero
	Grant     subject.Shape // of the pattern that let that user publish it
	Trimmed   bool          // it was trimmed singly, and is stored only for consumers
}

// Size returns the logical bytes that m counts for in retention, the same on every node.
func (m *Message) Size() int64 {
	const overhead = 32
	return int64(len(m.Subject) + len(m.ReplyTo) + len(m.From) + len(m.Headers) + len(m.MQTT) + len(m.Data) + overhead)
}

// MaxDelayMS bounds how long a message can be kept from consumers, by its publisher or by a worker.
const MaxDelayMS = 366 * 24 * 60 * 60 * 1000

// Expired reports whether a message with the given expires_at has expired by now.
func Expired(expiresAt, now int64) bool {
	return expiresAt != 0 && expiresAt <= now
}

// QoSOf returns the QoS of the message that has the given seq.
func QoSOf(seq uint64) QoS {
	if seq == 0 {
		return Standard
	}
	return Guaranteed
}

// Never is the expiry of what does not expire: the last millisecond of the year 9999.
// It is an ordinary time, so whatever compares times needs no special case.
const Never = 253402300799999
