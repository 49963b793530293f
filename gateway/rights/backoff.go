package rights

import "time"

const (
	strikes    = 3 // failures in a row, or users who have them, before the first pause
	firstPause = 250 * time.Millisecond
	lastPause  = 2 * time.Second
	forgetTime = time.Minute
	logTime    = 10 * time.Second
)

// A backoff spares a back end that fails. A user whose questions fail is paused alone, since it may have found a subject
// that breaks the back end. For that reason, too, each user counts only once towards a pause for everyone.
type backoff struct {
	all    streak // counts users
	users  map[string]*streak
	last   time.Time // of any failure
	swept  time.Time
	logged time.Time
}

// A streak is the failures since the last answer.
type streak struct {
	failures int
	until    time.Time // the end of its pause, or its last failure
}

// fail counts a failure. Those of requests that were under way when a pause began do not make it longer.
func (s *streak) fail(now time.Time) {
	if now.Before(s.until) {
		return
	}
	s.failures++
	s.until = now
	if s.failures >= strikes {
		s.until = now.Add(min(firstPause<<min(s.failures-strikes, 8), lastPause))
	}
}

func (b *backoff) down() bool {
	return b.all.failures >= strikes
}

// downLately is like down, but takes an old failure for no news, since only a question shows that the back end has recovered.
func (b *backoff) downLately(now time.Time) bool {
	return b.down() && now.Sub(b.last) < forgetTime
}

// pauseOfAll returns how much longer nothing may be asked.
func (b *backoff) pauseOfAll(now time.Time) time.Duration {
	return max(b.all.until.Sub(now), 0)
}

// pause returns the same for a user's lane. A user's own pause is only for new
// requests, or it could keep a right by failing whenever that is to be asked for.
func (b *backoff) pause(k lineKey, now time.Time) time.Duration {
	pause := b.pauseOfAll(now)
	if s := b.users[k.user]; s != nil && k.lane == callersLane {
		pause = max(pause, s.until.Sub(now))
	}
	return pause
}

// failed notes a request without an answer, and reports whether it is time to log one. A slow
// failure pauses its user at once, or each request on that user's connection would wait as long in turn.
func (b *backoff) failed(user string, slow bool, now time.Time) (report bool) {
	b.last = now
	s := b.users[user]
	if s == nil {
		b.all.fail(now)
		if b.users == nil {
			b.users = map[string]*streak{}
		}
		s = new(streak)
		b.users[user] = s
	}
	if slow {
		s.failures = max(s.failures, strikes-1)
	}
	s.fail(now)

	report = now.Sub(b.logged) >= logTime
	if report {
		b.logged = now
	}
	return report
}

// answered notes an answer, and reports whether it ends an outage.
func (b *backoff) answered(user string) (recovered bool) {
	recovered, b.all = b.down(), streak{}
	delete(b.users, user)
	return recovered
}

// sweep forgets the users who have not failed for a while.
func (b *backoff) sweep(now time.Time) {
	if now.Sub(b.swept) < forgetTime {
		return
	}
	b.swept = now
	for user, s := range b.users {
		if now.Sub(s.until) >= forgetTime {
			delete(b.users, user)
		}
	}
}
