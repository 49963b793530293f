package bridge

import (
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
)

const (
	concurrency    = 32 // sends at once, for one consumer on one node
	failuresToOpen = 5
	shortestPause  = 50 * time.Millisecond
	longestPause   = 10 * time.Second
	shortestSearch = 200 * time.Millisecond // for a message to probe with
	longestSearch  = 2 * time.Second
	longestAsked   = time.Hour // bounds a pause that the endpoint asks for
)

// A breaker decides which deliveries are sent, and whether a failure costs an attempt.
// A message loses its last attempt only if the endpoint refuses it or the evidence convicts it.
// It does no I/O, and time comes in as an argument.
type breaker struct {
	state     consume.BreakerState
	lastError string
	era       int // counts the changes of state
	sending   int // sends of this era that are under way

	evidence evidence
	failing  map[uint64]bool // by seq, the messages that have failed since the endpoint last worked

	opened  time.Time
	pause   time.Duration
	probeAt time.Time
}

// A result is how a send ended.
type result struct {
	*push.Delivery
	era   int // in which it began
	began moment
	err   error
}

// failure returns what the sink said of an error.
func (r result) failure() *Failure {
	if f, ok := errors.AsType[*Failure](r.err); ok {
		return f
	}
	return &Failure{Err: r.err}
}

func newBreaker() *breaker {
	return &breaker{state: consume.BreakerClosed}
}

// limit returns how many messages the worker may hold.
func (b *breaker) limit() int {
	switch b.state {
	case consume.BreakerClosed:
		return concurrency
	case consume.BreakerHalfOpen:
		return 1
	default:
		return 0
	}
}

// passOver returns how long a delivery must stand back, or zero. The oldest message is offered first, so a few
// poison ones would get every probe. A probe therefore waits a moment for a message that has not failed.
func (b *breaker) passOver(d *push.Delivery, now time.Time) time.Duration {
	if b.state != consume.BreakerHalfOpen || !b.evidence.mayBePoison(d.Seq) {
		return 0
	}
	search := min(max(b.pause, shortestSearch), longestSearch)
	return max(b.probeAt.Add(search).Sub(now), 0)
}

// admit reports whether a delivery may be sent. If so, the result must go to judge, with the send's error.
func (b *breaker) admit(d *push.Delivery) (result, bool) {
	if b.state != consume.BreakerClosed && b.sending >= b.limit() {
		return result{}, false
	}
	b.sending++
	return result{Delivery: d, era: b.era, began: b.evidence.begin()}, true
}

func (b *breaker) enter(state consume.BreakerState) {
	b.state, b.sending = state, 0
	b.era++
}

// close notes that the endpoint works.
func (b *breaker) close() {
	b.failing = nil
	if b.state != consume.BreakerClosed {
		b.enter(consume.BreakerClosed)
	}
}

// obey follows a change of the consumer's hold, which any node may have caused.
func (b *breaker) obey(h consume.Hold, left time.Duration, now time.Time) {
	switch {
	case h == consume.Hold{}:
		b.lastError = ""
		b.close()
	case h.Stopped():
		b.lastError = h.Cause
		b.enter(consume.BreakerStopped)
	case left > 0:
		b.lastError = h.Cause
		if b.state != consume.BreakerOpen {
			b.open(consume.Backoff{}, now)
		}
		b.postpone(left, now)
	case b.state == consume.BreakerStopped:
		b.close()
	}
}

// judge returns the verdict on a result.
func (b *breaker) judge(r result, s *consume.Settings, now time.Time) consume.Answer {
	current := r.era == b.era // or else it says nothing about the endpoint as it is now
	if current {
		b.sending--
	}
	a := consume.Answer{Verdict: consume.Ack, Receipt: r.Receipt}
	switch {
	case errors.Is(r.err, ErrEcho):
		return a
	case errors.Is(r.err, ErrThrottled):
		a.Verdict = consume.Return
		return a
	case r.err == nil:
		b.evidence.succeed(r)
		if current {
			b.close()
		}
		return a
	}

	failure := r.failure()
	b.lastError = consume.ShortError(r.err.Error())
	a.Error, a.DelayMS = b.lastError, milliseconds(min(failure.Wait, longestAsked))
	if failure.Fault == Refused {
		b.evidence.forget(r.Seq)
		if current {
			b.close()
		}
		a.Verdict = consume.Nack
		return a
	}

	found := b.evidence.fail(r, failure.Fault)
	if current && b.weigh(r, found, s, now) {
		a.Verdict = consume.Nack
		return a
	}
	switch {
	case failure.Fault == Busy && found.repeated:
		a.DelayMS += 2 * shortestPause.Milliseconds() // the limit may be this message's alone, so another gets the next probe
	case failure.Fault == Busy, failure.Fault == Gone:
		a.DelayMS = 0 // the endpoint as a whole waits, and an admin may end that
	}
	if b.state == consume.BreakerOpen {
		b.postpone(failure.Wait, now)
		if failure.Fault == Gone {
			b.postpone(longestPause, now) // the hold that stops it is on its way
		}
	}
	a.Verdict, a.DelayMS = consume.Return, max(a.DelayMS, b.delay(found, s.Backoff, now))
	return a
}

// weigh opens the breaker if a failure shows the endpoint to be in trouble, and reports whether it costs an attempt.
func (b *breaker) weigh(r result, f finding, s *consume.Settings, now time.Time) (costs bool) {
	fault, probe := r.failure().Fault, b.state == consume.BreakerHalfOpen
	switch {
	case probe && f.singled: // a slow success has shown that the breaker opened for one message
		b.close()
		return true
	case !probe && f.convicts(fault):
		return true
	}
	if b.failing == nil || len(b.failing) >= maxSuspects {
		b.failing = map[uint64]bool{}
	}
	b.failing[r.Seq] = true
	if probe || fault.pausesAtOnce() || !f.overtaken && (f.repeated || len(b.failing) >= failuresToOpen) {
		b.open(s.Backoff, now)
		return false
	}
	return fault == Unclear && r.Attempt < s.MaxAttempts
}

func (b *breaker) open(backoff consume.Backoff, now time.Time) {
	if b.state == consume.BreakerClosed {
		b.opened, b.pause = now, time.Duration(backoff.InitialMS)*time.Millisecond
	} else {
		b.pause = min(2*b.pause, time.Duration(backoff.MaxMS)*time.Millisecond)
	}
	b.pause = min(max(b.pause, shortestPause), longestPause)
	b.probeAt = now.Add(b.pause)
	b.enter(consume.BreakerOpen)
}

// postpone keeps an open breaker so for as long as the endpoint has asked.
func (b *breaker) postpone(asked time.Duration, now time.Time) {
	at := now.Add(min(asked, longestAsked))
	if at.After(b.probeAt) {
		b.probeAt = at
	}
}

// delay returns how long a message waits after a failure that cost it no attempt. During an
// outage that keeps it out of the next probes, so that they get past any number of poison messages.
func (b *breaker) delay(f finding, backoff consume.Backoff, now time.Time) int64 {
	const maxDoublings = 30 // takes a millisecond past any bound
	own := min(backoff.InitialMS<<min(f.doublings, maxDoublings), backoff.MaxMS)
	switch b.state {
	case consume.BreakerClosed:
		return own
	case consume.BreakerStopped:
		return 0
	}
	others := min(time.Duration(max(len(b.failing)-1, 0))*b.pause, now.Sub(b.opened)/10)
	return max(own, milliseconds(2*b.pause+others))
}

// milliseconds rounds up, to a delay that a consumer can have.
func milliseconds(d time.Duration) int64 {
	return (min(max(d, 0), consume.MaxWaitMS*time.Millisecond) + time.Millisecond - 1).Milliseconds()
}
