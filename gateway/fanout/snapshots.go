package fanout

import (
	"math"

	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// Restore adds a stored snapshot to a hub that is not yet in use. The caller says whether it [snapshot.Version.Hides].
func (h *Hub) Restore(m *message.Message, hides bool) {
	if m.Append {
		h.snapshots.Restore(push.EncodeText(message.TextOf(m), m, message.Cursor{}), hides)
	} else {
		h.snapshots.Restore(push.Encode(m, message.Cursor{}), hides)
	}
}

// Stamp implements [state.Latest].
func (h *Hub) Stamp(name subject.Subject) (_ state.Stamp, ok bool) {
	e := h.Snapshot(name)
	if e == nil {
		return state.Stamp{}, false
	}
	return state.Stamp{Seq: e.Seq, Time: e.Time, ExpiresAt: e.ExpiresAt}, true
}

// Text implements [state.Latest].
func (h *Hub) Text(name subject.Subject) (_ *message.Text, known bool) {
	e := h.Snapshot(name)
	if e == nil || e.IsStub() {
		return nil, false
	}
	return e.Text(), true
}

// Document implements [state.Latest].
func (h *Hub) Document(name subject.Subject) []byte {
	return h.Snapshot(name).Document()
}

// AnyRetained implements [state.Latest].
func (h *Hub) AnyRetained() bool {
	return h.SnapshotSizes().Retained > 0
}

// EachAfter implements [state.Latest].
func (h *Hub) EachAfter(p subject.Pattern, after subject.Subject, visit func(subject.Subject) bool) {
	h.WalkSnapshots(subject.Set{p}, after, func(v *snapshot.Version) bool { return visit(v.Subject) })
}

// Snapshot returns that of a subject, or nil. It may have expired.
func (h *Hub) Snapshot(name subject.Subject) *push.Encoded {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if v := h.snapshots.Get(name); v != nil {
		return &v.Encoded
	}
	return nil
}

// SnapshotSizes returns what the snapshots take.
func (h *Hub) SnapshotSizes() snapshot.Sizes {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.snapshots.Sizes()
}

// ReleaseSnapshots is [snapshot.Store.Release] for each of the subjects.
func (h *Hub) ReleaseSnapshots(names []subject.Subject, expiredBy int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range names {
		h.snapshots.Release(name, expiredBy)
	}
}

// TakeFirstExpiry is [snapshot.Store.TakeFirstExpiry].
func (h *Hub) TakeFirstExpiry() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.snapshots.TakeFirstExpiry()
}

// WalkSnapshots visits the latest snapshots until visit returns false. It calls visit under
// the read lock, which it releases now and then. A version is valid only during its visit: see [snapshot.Version.Keep].
func (h *Hub) WalkSnapshots(patterns subject.Set, after subject.Subject, visit func(*snapshot.Version) bool) {
	for done := false; !done; {
		after, done = h.WalkSomeSnapshots(patterns, after, visit)
	}
}

// WalkSomeSnapshots is one step of [Hub.WalkSnapshots]. Unless that is done, it goes on after last.
func (h *Hub) WalkSomeSnapshots(patterns subject.Set, after subject.Subject, visit func(*snapshot.Version) bool) (last subject.Subject, done bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	wanted := true
	last, done = h.snapshots.Walk(patterns, after, math.MaxUint64, walkEffort, func(v *snapshot.Version) bool {
		wanted = v.Deleted || visit(v)
		return wanted
	})
	return last, done || !wanted
}
