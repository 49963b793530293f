package fanout

import (
	"math"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// Restore adds a stored snapshot to a hub that is not yet in use.
func (h *Hub) Restore(m *message.Message) {
	h.snapshots.Restore(push.Encode(m, message.Cursor{}))
}

// Times is [state.Latest.Times]. Only the deliverer may call it, which is why it takes no lock.
func (h *Hub) Times(name subject.Subject) (time, expiresAt int64, ok bool) {
	if v := h.snapshots.Get(name); v != nil {
		return v.Time, v.ExpiresAt, true
	}
	return 0, 0, false
}

// Snapshot returns that of a subject, or nil.
func (h *Hub) Snapshot(name subject.Subject) *push.Encoded {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if v := h.snapshots.Get(name); v != nil {
		return &v.Encoded
	}
	return nil
}

// SnapshotSizes returns how many snapshots there are, and the size of their messages.
func (h *Hub) SnapshotSizes() (n int, bytes int64) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.snapshots.Len(), h.snapshots.Bytes()
}

// WalkSnapshots visits the latest snapshots until visit returns false. It calls visit under
// the read lock, which it releases now and then.
func (h *Hub) WalkSnapshots(patterns subject.Set, after subject.Subject, visit func(*push.Encoded) bool) {
	for done, wanted := false, true; !done && wanted; {
		h.mu.RLock()
		after, done = h.snapshots.Walk(patterns, after, math.MaxUint64, func(v *snapshot.Version) bool {
			wanted = v.Deleted || visit(&v.Encoded)
			return wanted
		})
		h.mu.RUnlock()
	}
}
