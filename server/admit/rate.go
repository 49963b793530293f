package admit

import (
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A Rate bounds how often each user does something. Callers without a token count by their address.
type Rate struct {
	perSecond int
	refusal   error
	buckets   *lru.Cache[actor, *rate.Limiter] // one that has been idle for a second is as good as new
}

type actor struct {
	user    string
	network netip.Prefix
}

// newRate returns a rate whose refusal names what is counted, and the setting.
func newRate(perSecond int, what, setting string) *Rate {
	const mostActors = 1 << 15
	buckets, _ := lru.New[actor, *rate.Limiter](mostActors) // fails only for a size of zero
	return &Rate{
		perSecond: perSecond, buckets: buckets,
		refusal: protocol.Errorf(protocol.RateLimited, "that is more than %d %s a second (%s); slow down, and retry", perSecond, what, setting),
	}
}

// Allow counts n more, or refuses them all. A batch of more than a second's worth is
// taken from a caller who has been idle, and who then has to wait it off.
func (r *Rate) Allow(caller *grant.Caller, address netip.Addr, n int) error {
	who := actor{user: caller.User}
	if caller.Anonymous() {
		who.network, _ = address.Prefix(min(address.BitLen(), 64)) // one IPv6 host has a whole /64
	}
	bucket, ok := r.buckets.Get(who)
	if !ok {
		bucket = rate.NewLimiter(rate.Limit(r.perSecond), r.perSecond)
		if earlier, raced, _ := r.buckets.PeekOrAdd(who, bucket); raced {
			bucket = earlier
		}
	}
	now := time.Now()
	if !bucket.AllowN(now, min(n, r.perSecond)) {
		return r.refusal
	}
	for n -= r.perSecond; n > 0; n -= r.perSecond {
		bucket.ReserveN(now, min(n, r.perSecond))
	}
	return nil
}
