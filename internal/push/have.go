package push

import (
	"hash/fnv"
	"strconv"
)

// Have is what a returning subscriber says of the snapshots that it still holds. It is only a hint: the
// subscriber learns from a [Summary] whether it now has the right ones, and otherwise asks again.
type Have struct {
	Since   int64 // it has those whose time is no later
	Buckets int   // how many to sort the fingerprints into, or zero
	Resend  []int // the buckets whose snapshots it lacks, in order
}

// Size returns the memory that it takes to answer h, which may be nil.
func (h *Have) Size() int {
	if h == nil {
		return 0
	}
	return 4*h.Buckets + 8*cap(h.Resend)
}

// A Summary lets a subscriber check its snapshots without being sent them.
type Summary struct {
	Time   int64    // snapshots that had expired by then are left out
	Digest uint64   // the XOR of the fingerprints
	Sums   []uint32 // the same for each bucket, and only the lower half; nil unless asked for
}

// Bucket returns the one of n to which a fingerprint belongs.
func Bucket(fingerprint uint64, n int) int {
	return int(fingerprint >> 32 % uint64(n))
}

// Fingerprint tells a value from all others, by what a client knows of it too. No field could alone: a standard
// message has no seq, two can share a millisecond, and seqs start again in a new store. A stub must not be asked.
func (e *Encoded) Fingerprint() uint64 {
	var scratch [128]byte
	b := append(strconv.AppendInt(scratch[:0], e.Time, 10), ',')
	b = append(strconv.AppendInt(b, e.ExpiresAt, 10), ',')

	hash := fnv.New64a()
	if e.Seq != 0 {
		b = strconv.AppendUint(b, e.Seq, 10)
	} else {
		hash.Write(b)
		hash.Write(e.raw())
		b = b[:0]
	}
	hash.Write(append(append(b, ','), e.Subject...))
	return hash.Sum64()
}
