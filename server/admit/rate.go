package admit

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
)

// A rateLimit bounds how often each payer does something.
type rateLimit struct {
	perSecond     *int
	seconds       int // how many seconds' worth an idle payer may use at once
	what, setting string
	buckets       *lru.Cache[fair.Payer, *rate.Limiter] // one that has been idle for those is as good as new
}

// newRate returns a rate whose refusal names what is counted, and the setting.
func newRate(perSecond *int, seconds int, what, setting string) *rateLimit {
	const maxPayers = 1 << 15
	buckets, _ := lru.New[fair.Payer, *rate.Limiter](maxPayers) // fails only for a size of zero
	return &rateLimit{perSecond: perSecond, seconds: seconds, what: what, setting: setting, buckets: buckets}
}

// allow counts n more, or refuses them all. A batch of more than may come at once is
// taken from a payer who has been idle, and who then has to wait it off.
func (r *rateLimit) allow(payer fair.Payer, n int) error {
	perSecond := *r.perSecond
	burst := perSecond * r.seconds
	b, ok := r.buckets.Get(payer)
	if !ok {
		b = rate.NewLimiter(rate.Limit(perSecond), burst)
		earlier, raced, _ := r.buckets.PeekOrAdd(payer, b)
		if raced {
			b = earlier
		}
	}
	now, first := time.Now(), min(n, burst)
	if !b.AllowN(now, first) {
		seconds := (float64(first) - b.TokensAt(now)) / float64(perSecond)
		wait := max(time.Duration(seconds*float64(time.Second)), fault.RateLimited.RetryAfter())
		return fault.Retry(fault.RateLimited, wait, "that is more than %d %s a second (%s); slow down, and retry", perSecond, r.what, r.setting)
	}
	for n -= burst; n > 0; n -= burst {
		b.ReserveN(now, min(n, burst))
	}
	return nil
}
