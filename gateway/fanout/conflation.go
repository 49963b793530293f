package fanout

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/push"
)

// conflation paces a subscription: it sends a round with the latest message of each
// subject that changed, then rests.
type conflation struct {
	period  time.Duration
	timer   *time.Timer
	resting atomic.Bool
	through uint64 // the position that ends the round under way, or zero
	sent    bool   // this round has sent something
}

func (s *Subscription) drainRound(out *push.Buffer) push.Status {
	c := s.conflation
	if c.resting.Load() {
		return push.Idle
	}
	s.place.giveUpSpared(&s.hub.tail)
	if c.through == 0 {
		c.through = s.hub.tail.position
	}
	status := s.follow(out, c.through)
	if status == push.Idle && !c.endRound() && s.place.next != nil {
		return push.Ready
	}
	return status
}

// endRound starts the rest, if the round sent anything, and reports whether it did.
func (c *conflation) endRound() (resting bool) {
	resting, c.sent, c.through = c.sent, false, 0
	if resting {
		c.resting.Store(true)
		c.timer.Reset(c.period)
	}
	return resting
}

func (s *Subscription) conflate(period time.Duration) {
	c := &conflation{period: period}
	c.timer = time.AfterFunc(math.MaxInt64, func() {
		c.resting.Store(false)
		s.place.waker.Wake()
	})
	s.conflation, s.frames.conflated = c, true
}
