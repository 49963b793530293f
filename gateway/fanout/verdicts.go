package fanout

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/query"
)

// verdicts remembers which data has lately passed which filter, so that the subscribers with one filter judge a
// message once. One hash of the pair chooses a slot. The slot holds 63 bits of another, and the verdict in its lowest bit.
type verdicts [1 << 16]atomic.Uint64

var slotSeed, checkSeed = maphash.MakeSeed(), maphash.MakeSeed()

// A judge gives the verdicts of one filter.
type judge struct {
	verdicts    *verdicts
	where       *query.Filter
	slot, check uint64 // the filter's part of each hash
}

func (v *verdicts) judge(where *query.Filter) judge {
	return judge{v, where, maphash.String(slotSeed, where.Key()), maphash.String(checkSeed, where.Key())}
}

func (j *judge) passes(data []byte) bool {
	const passed = 1
	slot := &j.verdicts[(j.slot^maphash.Bytes(slotSeed, data))%uint64(len(j.verdicts))]
	verdict := (j.check ^ maphash.Bytes(checkSeed, data)) &^ passed
	if known := slot.Load(); known&^passed == verdict {
		return known&passed != 0
	}
	if j.where.MatchData(data) {
		verdict |= passed
	}
	slot.Store(verdict)
	return verdict&passed != 0
}
