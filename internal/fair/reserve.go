package fair

import "sync"

// A Reserve shares out the last of something that cannot be taken back. Anyone may use it up to its
// limit. An eighth more is kept for those who took little of the eighth before the limit: past the
// limit, a payer may have only as much as it leaves for the others. The zero value is ready for use.
type Reserve struct {
	mu    sync.Mutex
	taken map[Payer]int64 // since the use came near the limit
	total int64
}

// Near reports whether the use is so high that [Reserve.Take] has anything to do.
func Near(used, limit int64) bool {
	return used > limit-limit/8
}

// Ceiling returns the most that a reserve lets the use become.
func Ceiling(limit int64) int64 {
	return limit + limit/8
}

// Take reports whether a payer may add an amount to what is used, even past the limit. It
// counts the amount as the payer's if so, or if it begins below the limit.
func (r *Reserve) Take(payer Payer, amount, used, limit int64) (allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Nobody says whose part has been freed, so all fade alike once more is on record than can still be in use.
	inUse := max(used-(limit-limit/8), 0)
	for r.total > 2*inUse+limit/32 {
		r.halve()
	}
	allowed = r.taken[payer]+amount <= Ceiling(limit)-used-amount
	if allowed || used < limit {
		if r.taken == nil {
			r.taken = make(map[Payer]int64)
		}
		r.taken[payer] += amount
		r.total += amount
	}
	return allowed
}

func (r *Reserve) halve() {
	r.total = 0
	for payer, amount := range r.taken {
		r.taken[payer] = amount / 2
		r.total += amount / 2
		if amount < 2 {
			delete(r.taken, payer)
		}
	}
}
