package state

import (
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

	// EachAfter visits, in order, the selected subjects past the given one that have a snapshot, until visit returns false.
	EachAfter(p subject.Pattern, after subject.Subject, visit func(subject.Subject) bool)
}

// A Stamp is the seq and the times of a snapshot.
type Stamp struct {
	Seq             uint64
	Time, ExpiresAt int64
}

// snapshot returns the stamp of a subject's snapshot, as the group has left it so far.
func (g *group) snapshot(name subject.Subject) (_ Stamp, ok bool) {
	m := g.lastRetained(name)
	if m == nil {
		return g.Latest.Stamp(name)
	}
	return Stamp{Seq: m.Seq, Time: m.Time, ExpiresAt: m.ExpiresAt}, !m.Deleted
}

// text returns the string that is a subject's value at a time, or nil.
func (g *group) text(name subject.Subject, now int64) *message.Text {
	current, ok := g.snapshot(name)
	if !ok || message.Expired(current.ExpiresAt, now) {
		return nil
	}
	switch m := g.lastRetained(name); {
	case m != nil && m.Text != nil:
		return m.Text
	case m != nil:
		return message.TextOf(&m.Message)
	}
	t, known := g.Latest.Text(name)
	if !known {
		return g.batch.StoredText(name)
	}
	return t
}

// lastRetained returns the message with which the group has last changed a subject's snapshot, or nil.
func (g *group) lastRetained(name subject.Subject) *Message {
	if g.retained == nil {
		g.retained = make(map[subject.Subject]int)
	}
	for ; g.looked < len(g.commit.Messages); g.looked++ {
		if m := &g.commit.Messages[g.looked]; m.Retained {
			g.retained[m.Subject] = g.looked
		}
	}
	if i, ok := g.retained[name]; ok {
		return &g.commit.Messages[i]
	}
	return nil
}
