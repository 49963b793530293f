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
	shared  bool   // it takes part in the rounds of others, so that they are sent the same bytes
	from    uint64 // the position that ended the last round
	round   round  // the one under way, or zero
	sent    bool   // this round has sent something
}

// A round is the messages through a position.
type round struct {
	through uint64
	period  time.Duration
	began   time.Time // only if it is shared
}

// joinTime is how long after it began a subscription may join a round. It then rests until the others' next.
const joinTime = 16 * time.Millisecond

func (s *Subscription) drainRound(out *push.Buffer) push.Status {
	c := s.conflation
	if c.resting.Load() {
		return push.Idle
	}
	s.place.giveUpSpared(&s.hub.tail)
	if c.round.through == 0 {
		c.round = round{through: s.hub.tail.position, period: c.period}
		if c.shared && s.place.next != nil {
			c.round = s.place.feed.joinRound(c.round, s.place.next.position)
		}
	}
	status := s.follow(out, c.round.through)
	if status == push.Idle && c.sent && s.frames.patched {
		out.Notice(push.Notice{Op: "round", ID: s.frames.id})
	}
	if status == push.Idle && !c.endRound(c.round.through) && s.place.next != nil {
		return push.Ready
	}
	return status
}

// joinRound returns a round like own that has only just begun and includes a position. Otherwise it begins own.
func (f *feed) joinRound(own round, position uint64) round {
	own.began = time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.round
	if r == nil || r.period != own.period || r.through < position || own.began.Sub(r.began) >= min(r.period, joinTime) {
		f.round = new(own)
	}
	return *f.round
}

// noteSent has the round under way end in a rest. A nil conflation has no rounds.
func (c *conflation) noteSent() {
	if c != nil {
		c.sent = true
	}
}

// endRound starts the rest, if the round sent anything, and reports whether it did.
func (c *conflation) endRound(through uint64) (resting bool) {
	rest := c.period
	if !c.round.began.IsZero() {
		rest -= min(time.Since(c.round.began), joinTime)
	}
	resting, c.sent, c.from, c.round = c.sent, false, through, round{}
	if resting {
		c.resting.Store(true)
		c.timer.Reset(rest)
	}
	return resting
}

func (s *Subscription) conflate(period time.Duration, shared bool) {
	c := &conflation{period: period, shared: shared}
	c.timer = time.AfterFunc(math.MaxInt64, func() {
		c.resting.Store(false)
		s.place.waker.Wake()
	})
	s.conflation, s.frames.conflated = c, true
}
