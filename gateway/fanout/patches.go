package fanout

import (
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/snapshot"
)

// baseOf returns the value that v changes for a reader who has had all through a position,
// or nil if that is not certain. The reader drops a value when it expires, by a clock of its own.
func baseOf(v *snapshot.Version, position uint64) *snapshot.Version {
	for v = v.Replaced(); v != nil && v.ExpiresAt == 0 && !v.Erased(); v = v.Replaced() {
		if v.Position <= position {
			return v
		}
	}
	return nil
}

// A patchCache keeps the latest patches, so that each is made once for all who need it.
type patchCache [4096]atomic.Pointer[patch]

// maxKeptPatch bounds the cache. To make a longer patch again costs little more than to send it.
const maxKeptPatch = 4 << 10

type patch struct {
	from, to uint64        // the positions of two versions of one subject
	message  *push.Encoded // nil if the whole is as short
}

// shortest returns v as a patch, if that is shorter for a reader who has had all through a position.
func (c *patchCache) shortest(v *snapshot.Version, position uint64) *push.Encoded {
	base := baseOf(v, position)
	if base == nil {
		return &v.Encoded
	}
	slot := &c[(v.Position+base.Position<<6)%uint64(len(c))]
	p := slot.Load()
	if p == nil || p.from != base.Position || p.to != v.Position {
		p = &patch{from: base.Position, to: v.Position, message: v.Patch(&base.Encoded)}
		if p.message == nil || p.message.Size() <= maxKeptPatch {
			slot.Store(p)
		}
	}
	if p.message == nil {
		return &v.Encoded
	}
	return p.message
}
