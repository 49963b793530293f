package bridge

import (
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/protocol"
)

const (
	concurrency    = 32 // sends at once, for one consumer on one node
	failuresToOpen = 5
	shortestPause  = 50 * time.Millisecond
	longestPause   = 10 * time.Second
	longestAsked   = time.Hour // bounds a pause that the endpoint asks for
	mostSuspects   = 10_000
)

// A breaker decides which deliveries are sent, and whether a failure costs an attempt.
// It has to tell a failing endpoint from a failing message, so it counts messages as well
// as failures. It does no I/O, and time comes in as an argument.
type breaker struct {
	state     protocol.BreakerState
	lastError string
	era       int // counts the changes of state
	sending   int // sends of this era that are under way

	streak    streak
	successes uint64
	suspects  map[uint64]uint64 // by seq, the count of successes when the message last failed
	undecided []protocol.Answer // failed last attempts, until the sends beside them show who is at fault

	unreachable bool // it opened because no connection could be made
	opened      time.Time
	pause       time.Duration
	probeAt     time.Time
}

// A streak is the failures since the endpoint last worked.
type streak struct {
	failures int
	first    uint64 // a seq
	several  bool   // another message than the first has failed
	fatal    bool   // one of them was a last attempt
}

// A result is how a send ended.
type result struct {
	*protocol.Delivery
	era int // in which it began
	err error
}

func newBreaker() *breaker {
	return &breaker{state: protocol.BreakerClosed, suspects: map[uint64]uint64{}}
}

// limit returns how many messages the worker may hold.
func (b *breaker) limit() int {
	switch b.state {
	case protocol.BreakerClosed:
		return concurrency
	case protocol.BreakerHalfOpen:
		return 1
	default:
		return 0
	}
}

// admit reports whether a delivery may be sent. If so, its result must go to judge.
func (b *breaker) admit() bool {
	if b.state != protocol.BreakerClosed && b.sending >= b.limit() {
		return false
	}
	b.sending++
	return true
}

func (b *breaker) enter(state protocol.BreakerState) {
	b.state, b.sending, b.streak = state, 0, streak{}
	b.era++
}

// judge returns the verdicts that are due after a result: usually its own, and perhaps earlier ones.
func (b *breaker) judge(r result, s *protocol.Settings, now time.Time) []protocol.Answer {
	a, failure := protocol.Answer{Verdict: protocol.Ack, Receipt: r.Receipt}, &Failure{}
	if r.err != nil {
		errors.As(r.err, &failure)
		b.lastError = protocol.ShortError(r.err.Error())
		a.Verdict, a.Error = protocol.Nack, b.lastError
		a.DelayMS = milliseconds(failure.Wait)
	}
	works := r.err == nil || failure.Refused
	if works {
		delete(b.suspects, r.Seq)
	}
	if r.era != b.era { // it says nothing about the endpoint as it is now
		if !works {
			a = b.excuse(a, now)
		}
		return []protocol.Answer{a}
	}

	b.sending--
	if works {
		b.successes++
		if b.streak = (streak{}); b.state != protocol.BreakerClosed {
			b.enter(protocol.BreakerClosed)
		}
		return append(b.release(), a)
	}

	if b.state == protocol.BreakerHalfOpen && b.unreachable && !failure.Down {
		b.enter(protocol.BreakerClosed) // the endpoint is back, and what it says counts again
	}
	last, guilty := r.Attempt >= s.MaxAttempts, b.suspect(r.Seq)
	switch {
	case b.state == protocol.BreakerHalfOpen, failure.Down, !guilty && b.streak.add(r.Seq, last):
		b.unreachable = failure.Down
		b.open(s.Backoff, failure.Wait, now)
		answers := append(b.release(), a)
		for i := range answers {
			answers[i] = b.excuse(answers[i], now)
		}
		return answers
	case b.sending == 0:
		return append(b.release(), a)
	case last && !guilty:
		b.undecided = append(b.undecided, a)
		return nil
	}
	return []protocol.Answer{a}
}

// suspect notes a failure, and reports whether the message failed before and the endpoint
// has worked since. Without this, two poison messages could excuse each other for ever.
func (b *breaker) suspect(seq uint64) (guilty bool) {
	then, known := b.suspects[seq]
	if !known && len(b.suspects) >= mostSuspects {
		clear(b.suspects) // most are dead, or were settled on another node
	}
	b.suspects[seq] = b.successes
	return known && then != b.successes
}

// add counts a failure, and reports whether the endpoint is now to blame.
func (s *streak) add(seq uint64, last bool) bool {
	if s.failures++; s.failures == 1 {
		s.first = seq
	}
	s.several, s.fatal = s.several || seq != s.first, s.fatal || last
	return s.several && (s.fatal || s.failures >= failuresToOpen)
}

func (b *breaker) release() (answers []protocol.Answer) {
	answers, b.undecided = b.undecided, nil
	return answers
}

func (b *breaker) open(backoff protocol.Backoff, asked time.Duration, now time.Time) {
	if b.state == protocol.BreakerClosed {
		b.opened, b.pause = now, time.Duration(backoff.InitialMS)*time.Millisecond
	} else {
		b.pause = min(2*b.pause, time.Duration(backoff.MaxMS)*time.Millisecond)
	}
	b.pause = min(max(b.pause, shortestPause), longestPause)
	b.probeAt = now.Add(max(b.pause, min(asked, longestAsked)))
	b.enter(protocol.BreakerOpen)
}

// excuse makes a failure cost no attempt, and keeps its message out of the next probe.
// The delay grows with the outage, so that probes get past any number of poison messages.
func (b *breaker) excuse(a protocol.Answer, now time.Time) protocol.Answer {
	a.Verdict = protocol.Return
	if b.state != protocol.BreakerClosed {
		a.DelayMS = max(a.DelayMS, milliseconds(max(b.probeAt.Sub(now), 0)+b.pause+now.Sub(b.opened)/10))
	}
	return a
}

// milliseconds rounds up, to a delay that a consumer can have.
func milliseconds(d time.Duration) int64 {
	return (min(max(d, 0), protocol.MaxWaitMS*time.Millisecond) + time.Millisecond - 1).Milliseconds()
}
