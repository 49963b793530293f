package state

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Latest is the snapshots. Whoever calls [Machine.Apply] brings them up to date with each commit.
type Latest interface {
	// Stamp returns that of a subject's snapshot, if it has one.
	Stamp(name subject.Subject) (_ Stamp, ok bool)

	// Text returns a subject's snapshot, or nil if that is no string. It is not known once the node's clock has passed its expiry.
	Text(name subject.Subject) (_ *message.Text, known bool)

	// Document returns the data of a subject's snapshot, which is JSON and does not expire.
	Document(name subject.Subject) []byte

	// AnyRetained reports whether some snapshot is an MQTT topic's retained message.
	AnyRetained() bool

	// EachAfter visits, in order, the selected subjects past the given one that have a snapshot, until visit returns false.
	EachAfter(p subject.Pattern, after subject.Subject, visit func(subject.Subject) bool)
}

// A Stamp is the seq and the times of a snapshot.
type Stamp struct {
	Seq             uint64
	Time, ExpiresAt int64
}

// values are the snapshots as a group has left them so far.
type values struct {
	latest Latest
	batch  *history.Batch
	commit *Commit

	retained map[subject.Subject]int // the index of each subject's last retained one, among commit.Messages[:looked]
	looked   int
}

// stamp returns that of a subject's snapshot.
func (vs *values) stamp(name subject.Subject) (_ Stamp, ok bool) {
	m := vs.lastRetained(name)
	if m == nil {
		return vs.latest.Stamp(name)
	}
	return Stamp{Seq: m.Seq, Time: m.Time, ExpiresAt: m.ExpiresAt}, !m.Deleted
}

// text returns the string that is a subject's value at a time, or nil.
func (vs *values) text(name subject.Subject, now int64) *message.Text {
	current, ok := vs.stamp(name)
	if !ok || message.Expired(current.ExpiresAt, now) {
		return nil
	}
	switch m := vs.lastRetained(name); {
	case m != nil && m.Text != nil:
		return m.Text
	case m != nil:
		return message.TextOf(&m.Message)
	}
	t, known := vs.latest.Text(name)
	if !known {
		return vs.batch.StoredText(name)
	}
	return t
}

// lastRetained returns the message with which the group has last changed a subject's snapshot, or nil.
func (vs *values) lastRetained(name subject.Subject) *Message {
	if vs.retained == nil {
		vs.retained = make(map[subject.Subject]int)
	}
	for ; vs.looked < len(vs.commit.Messages); vs.looked++ {
		if m := &vs.commit.Messages[vs.looked]; m.Retained {
			vs.retained[m.Subject] = vs.looked
		}
	}
	if i, ok := vs.retained[name]; ok {
		return &vs.commit.Messages[i]
	}
	return nil
}

func (vs *values) hasBefore(name subject.Subject, bound int64) bool {
	current, ok := vs.stamp(name)
	return ok && current.Time < bound
}
