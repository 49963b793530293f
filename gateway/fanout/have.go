package fanout

import (
	"slices"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/snapshot"
)

// hashBytes is how much a page of a comparison may hash under the hub's lock.
const hashBytes = 128 << 10

// A comparison is the part of a catch-up that spares a reader the snapshots that it has. It picks those
// that the reader is likely to lack and sums up all of them, so that the reader can tell if any is amiss.
type comparison struct {
	have    push.Have
	summary push.Summary
	hashed  int // bytes, on this page
}

func newComparison(have push.Have) *comparison {
	c := &comparison{have: have, summary: push.Summary{Time: clock.Millis()}}
	if have.Buckets > 0 && have.Resend == nil {
		c.summary.Sums = make([]uint32, have.Buckets)
	}
	return c
}

// add counts v, and reports whether the reader should be sent it.
func (c *comparison) add(v *snapshot.Version) (lacking bool) {
	lacking = v.Time > c.have.Since
	if v.Deleted || v.Erased() || v.Released() || message.Expired(v.ExpiresAt, c.summary.Time) {
		return lacking
	}
	if v.Seq == 0 {
		c.hashed += v.Size()
	}
	fingerprint := v.Fingerprint()
	c.summary.Digest ^= fingerprint
	if c.have.Buckets == 0 {
		return lacking
	}
	bucket := push.Bucket(fingerprint, c.have.Buckets)
	if c.summary.Sums != nil {
		c.summary.Sums[bucket] ^= uint32(fingerprint)
	}
	_, asked := slices.BinarySearch(c.have.Resend, bucket)
	return lacking || asked
}

// endsPage reports whether the page has had its share of hashing, and then begins the next.
func (c *comparison) endsPage() bool {
	if c == nil || c.hashed < hashBytes {
		return false
	}
	c.hashed = 0
	return true
}
