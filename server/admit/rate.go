package admit

import (
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
)

// A Rate bounds how often each user does something. Callers without a token count by their address.
type Rate struct {
	perSecond     *int
	what, setting string
	buckets       *lru.Cache[actor, *rate.Limiter] // one that has been idle for a second is as good as new
}

type actor struct {
	user    string
	network netip.Prefix
}

// newRate returns a rate whose refusal names what is counted, and the setting.
func newRate(perSecond *int, what, setting string) *Rate {
	const maxActors = 1 << 15
	buckets, _ := lru.New[actor, *rate.Limiter](maxActors) // fails only for a size of zero
	return &Rate{perSecond: perSecond, what: what, setting: setting, buckets: buckets}
}

// Allow counts n more, or refuses them all. A batch of more than a second's worth is
// taken from a caller who has been idle, and who then has to wait it off.
func (r *Rate) Allow(caller *grant.Caller, address netip.Addr, n int) error {
	perSecond := *r.perSecond
	who := actor{user: caller.User}
	if caller.Anonymous() {
		who.network, _ = address.Prefix(min(address.BitLen(), 64)) // one IPv6 host has a whole /64
	}
	bucket, ok := r.buckets.Get(who)
	if !ok {
		bucket = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		earlier, raced, _ := r.buckets.PeekOrAdd(who, bucket)
		if raced {
			bucket = earlier
		}
	}
	now := time.Now()
	if !bucket.AllowN(now, min(n, perSecond)) {
		return fault.Errorf(fault.RateLimited, "that is more than %d %s a second (%s); slow down, and retry", perSecond, r.what, r.setting)
	}
	for n -= perSecond; n > 0; n -= perSecond {
		bucket.ReserveN(now, min(n, perSecond))
	}
	return nil
}
