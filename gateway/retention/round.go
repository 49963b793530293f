package retention

import (
	"math"
	"slices"

	"github.com/tidegate/tidegate/gateway/tenant"
)

// A part of history is one tenant's, or what one publisher has outside the budgets.
type part struct {
	tenant    tenant.ID
	publisher uint64
}

// A weight is how much a part has.
type weight struct {
	bytes int64
	after uint64 // it has nothing to lose through this seq
}

// A round takes the heaviest parts down to one level, in one pass over history.
type round struct {
	level  int64
	quotas map[part]int64  // the bytes that each part above the level has yet to lose
	after  map[part]uint64 // see weight; the next round inherits it
	passed uint64
	took   bool
}

// next returns the round that follows r, and frees so many bytes.
func (r *round) next(weights map[part]weight, bytes int64) round {
	sizes := make([]int64, 0, len(weights))
	for _, w := range weights {
		sizes = append(sizes, w.bytes)
	}
	next := round{level: levelFor(sizes, bytes), quotas: map[part]int64{}, after: map[part]uint64{}}
	for p, w := range weights {
		after := r.after[p]
		if r.quotas[p] > 0 {
			after = max(after, r.passed)
		}
		if w.bytes > next.level {
			next.quotas[p], after = w.bytes-next.level, max(after, w.after)
		}
		if after > 0 {
			next.after[p] = after
		}
	}
	return next
}

// levelFor returns the highest level that frees so many bytes, if all sizes are cut down to it.
func levelFor(sizes []int64, bytes int64) int64 {
	slices.Sort(sizes)
	var above, sum int64
	for i, size := range slices.Backward(sizes) {
		above++
		sum += size
		if level := (sum - bytes) / above; i == 0 || level >= sizes[i-1] {
			return max(0, level)
		}
	}
	return 0
}

// from returns the seq after which the round goes on.
func (r *round) from() uint64 {
	from := uint64(math.MaxUint64)
	for p := range r.quotas {
		from = min(from, r.after[p])
	}
	return max(from, r.passed)
}

// take notes that a part has lost its oldest message.
func (r *round) take(p part, seq uint64, bytes int64) {
	r.after[p], r.took = seq, true
	r.quotas[p] -= bytes
}
