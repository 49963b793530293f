package admit

import (
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

// A rateLimit forgets the payers who owe nothing once it knows minPayers, and knows no more than twice maxPayers.
const minPayers, maxPayers = 1 << 8, 1 << 15

// A rateLimit bounds how often each payer does something. Each use is a debt of
// time, and a payer who has waited all of it off takes no memory.
type rateLimit struct {
	perSecond     func() int
	seconds       int // how many seconds' worth an idle payer may use at once
	what, setting string
	start         time.Time

	mu       sync.Mutex
	paidOff  map[fair.Payer]time.Duration // when each will owe nothing, since start
	forgetAt int                          // the number of payers at which to look for those who owe nothing
}

// newRate returns a rate whose refusal names what is counted, and the setting.
func newRate(perSecond func() int, seconds int, what, setting string) *rateLimit {
	return &rateLimit{perSecond: perSecond, seconds: seconds, what: what, setting: setting, start: time.Now()}
}

// allow counts n more, or refuses them all. A batch of more than may come at once is
// taken from a payer who has been idle, and who then has to wait it off.
func (r *rateLimit) allow(payer fair.Payer, n int) error {
	perSecond := r.perSecond()
	wait := r.charge(payer, time.Duration(n)*time.Second/time.Duration(perSecond))
	if wait <= 0 {
		return nil
	}
	wait = max(wait, fault.RateLimited.RetryAfter())
	return fault.Retry(fault.RateLimited, wait, "that is more than %d %s a second (%s); slow down, and retry", perSecond, r.what, r.setting)
}

// charge adds to a payer's debt, unless the payer must first wait for the positive time that it returns.
func (r *rateLimit) charge(payer fair.Payer, cost time.Duration) (wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, credit := time.Since(r.start), time.Duration(r.seconds)*time.Second
	debt := max(r.paidOff[payer]-now, 0)
	wait = debt + min(cost, credit) - credit
	if wait > 0 {
		return wait
	}
	if len(r.paidOff) >= r.forgetAt {
		r.forget(now)
	}
	r.paidOff[payer] = now + debt + cost
	return 0
}

// forget keeps only the payers who owe something, in a new map, since one never shrinks.
func (r *rateLimit) forget(now time.Duration) {
	owing := map[fair.Payer]time.Duration{}
	for payer, paidOff := range r.paidOff {
		if paidOff > now && len(owing) < maxPayers {
			owing[payer] = paidOff
		}
	}
	r.paidOff, r.forgetAt = owing, max(2*len(owing), minPayers)
}
