package fair

import "sync"

// A Reserve shares out the last of something that cannot be taken back. Anyone may use that up to its limit.
// Between the limit and a ceiling, a payer may have an eighth of the limit, less what it took of the eighth
// before the limit, and only as much as it leaves for the others. The zero value is ready for use.
type Reserve struct {
	mu    sync.Mutex
	taken map[Payer]int64 // since the use came near the limit
	total int64
}

// A Stock is how much there is of such a thing.
type Stock struct {
	Used, Limit, Ceiling int64
}

// Low reports whether the use is in the last eighth before the limit, or past it. Until then a reserve need not be told of it.
func (s Stock) Low() bool {
	return s.inReach() > 0
}

func (s Stock) inReach() int64 {
	return s.Used - (s.Limit - s.Limit/8)
}

// Take reports whether a payer may add an amount, even past the limit. It counts the amount as the
// payer's if so, or if the caller is going to allow it anyway.
func (r *Reserve) Take(payer Payer, amount int64, s Stock, anyway bool) (allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Nobody says whose part has been freed, so all fade alike once more is on record than can still be in use.
	for r.total > 2*max(s.inReach(), 0)+s.Limit/32 {
		r.halve()
	}
	allowed = r.taken[payer]+amount <= min(s.Limit/8, s.Ceiling-s.Used-amount)
	if allowed || anyway {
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
