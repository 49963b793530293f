package gateway

import (
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// Retained returns up to limit of MQTT's retained messages that the patterns select, in the order of their subjects and
// past the given one. They have no seq, and are fit only for MQTT's frames. Its work is bounded, so a page may be short or
// empty: go on after next, until that is empty. It checks no grant.
func (r *Reader) Retained(patterns subject.Set, after subject.Subject, limit int) (page []*push.Encoded, next subject.Subject) {
	if after != "" {
		after = after.Retained()
	}
	full := false
	last, done := r.hub.WalkSomeSnapshots(patterns.Retained(), after, func(v *snapshot.Version) bool {
		if !v.Expired() {
			page = append(page, v.Renamed(v.Subject.Original()))
		}
		full = len(page) >= limit
		return !full
	})
	if done && !full {
		return page, ""
	}
	return page, last.Original()
}
