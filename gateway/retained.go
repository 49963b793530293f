package gateway

import (
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A RetainedMessage is that of an MQTT topic, under the topic's subject and with the seq that it was published with.
// It is fit only for MQTT's frames.
type RetainedMessage struct {
	*push.Encoded
	Position uint64 // in this node's hub, which tells whether a subscription has begun before it
}

// Retained returns up to limit of MQTT's retained messages that the patterns select, in the order of their subjects and
// past the given one. Its work is bounded, so a page may be short or empty: go on after next, until that is empty. It checks no grant.
func (r *Reader) Retained(patterns subject.Set, after subject.Subject, limit int) (page []RetainedMessage, next subject.Subject) {
	if after != "" {
		after = after.Retained()
	}
	full := false
	last, done := r.hub.WalkSomeSnapshots(patterns.Retained(), after, func(v *snapshot.Version) bool {
		if !v.Expired() {
			m := RetainedMessage{v.Renamed(v.Subject.Original()), v.Position}
			m.Seq = m.MQTT().Seq
			page = append(page, m)
		}
		full = len(page) >= limit
		return !full
	})
	if done && !full {
		return page, ""
	}
	return page, last.Original()
}

// RetainedOf is [Reader.Retained] for one subject.
func (r *Reader) RetainedOf(name subject.Subject) (_ RetainedMessage, ok bool) {
	page, _ := r.Retained(subject.Set{subject.Pattern(name)}, "", 1)
	if len(page) == 0 {
		return RetainedMessage{}, false
	}
	return page[0], true
}
