package rights

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
)

// maxWaiting bounds the distinct questions that one user's requests have in the queue.
const maxWaiting = 1024

var errGreedy = fault.Errorf(fault.RateLimited, "this user has %d questions waiting for the back end that grants rights; ask for fewer subjects at once, and retry shortly", maxWaiting)

// A flight is one question on its way to the back end, shared by all who need the answer.
type flight struct {
	question
	key     key
	done    chan struct{}
	outcome outcome // set before done is closed

	wanted   int      // by callers and leases
	leases   []*lease // some may have left since
	queued   [laneCount]bool
	cancel   context.CancelCauseFunc // nil unless it is being sent
	outdated bool                    // by a recheck, while it is being sent
	over     bool
}

// flights are the questions that have no answer yet.
type flights struct {
	byKey   map[key]*flight
	running map[*flight]struct{}
	queue   queue
}

// join returns the flight for q, which is new if need be. It is nil if the user has too many.
func (fs *flights) join(q question, in lane) *flight {
	k := q.key()
	f := fs.byKey[k]
	if f == nil {
		if in == callersLane && fs.queue.length(lineKey{q.caller.User, in}) >= maxWaiting {
			return nil
		}
		if fs.byKey == nil {
			fs.byKey, fs.running = map[key]*flight{}, map[*flight]struct{}{}
		}
		f = &flight{question: q, key: k, done: make(chan struct{})}
		fs.byKey[k] = f
	}
	f.wanted++
	if f.cancel == nil {
		fs.enqueue(f, in)
	}
	return f
}

func (fs *flights) enqueue(f *flight, in lane) {
	if !f.queued[in] {
		f.queued[in] = true
		fs.queue.add(lineKey{f.caller.User, in}, f)
	}
}

// leave undoes join. A flight that nobody wants is not sent, but one under way goes on, for whoever retries.
func (fs *flights) leave(f *flight) {
	f.wanted--
	if f.wanted == 0 && f.cancel == nil && !f.over {
		fs.remove(f)
	}
}

// remove leaves little of f, which may stay in the queue until its turn.
func (fs *flights) remove(f *flight) {
	delete(fs.byKey, f.key)
	f.over, f.question, f.key, f.leases = true, question{}, key{}, nil
}

// The callers of ask, launch, land and conclude hold the authority's lock.

// ask joins the flight for whatever the cache does not know of q, and returns what it does know.
// Without a flight, that outcome is final.
func (a *Authority) ask(q question, in lane, now time.Time) (f *flight, known outcome) {
	q.subjects, known = a.cache.look(q, now)
	if known.cached {
		a.counts.Cached++
		return nil, known
	}
	if pause := a.backoff.pause(lineKey{q.caller.User, in}, now); pause > 0 {
		return nil, outcome{err: errDown(pause)}
	}
	f = a.flights.join(q, in)
	if f == nil {
		return nil, outcome{err: errGreedy}
	}
	a.nudge()
	return f, known
}

// launch sends as many flights as may run. While the back end is down that is one, and those whose turn comes in a pause fail.
func (a *Authority) launch(ctx context.Context, requests *sync.WaitGroup, now time.Time) {
	const userShare = 4 // so that a user's three lanes leave room for others
	limit := a.options.Concurrency
	if a.backoff.down() {
		limit = 1
	}
	for len(a.flights.running) < limit || a.backoff.pauseOfAll(now) > 0 {
		f, from := a.flights.queue.take(max(1, a.options.Concurrency/userShare))
		if f == nil {
			return
		}
		pause := a.backoff.pauseOfAll(now)
		if len(f.leases) == 0 {
			pause = a.backoff.pause(from.lineKey, now)
		}
		if pause > 0 {
			a.flights.queue.finish(from)
			a.conclude(f, outcome{err: errDown(pause)}, now)
			continue
		}
		var request context.Context
		request, f.cancel = context.WithCancelCause(ctx)
		a.flights.running[f] = struct{}{}
		q := wire.Question{User: f.caller.User, Claims: f.caller.Claims.JSON, Action: f.action, Subjects: f.subjects}
		requests.Go(func() { a.send(request, f, from, q) })
	}
}

func (a *Authority) send(ctx context.Context, f *flight, from *line, q wire.Question) {
	ctx, cancel := context.WithTimeout(ctx, a.options.Timeout)
	defer cancel()
	verdict, err := a.options.BackEnd.Ask(ctx, q)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer within %s (auth.authorize_timeout): %w", a.options.Timeout, ctx.Err())
	}
	a.mu.Lock()
	report := a.land(f, from, verdict, err)
	a.mu.Unlock()
	a.nudge()
	switch {
	case report && err != nil:
		a.log.Warn("the back end gives no answer about rights; nothing new is allowed without one", "user", q.User, "error", err)
	case report:
		a.log.Info("the back end answers about rights again")
	}
}

// land takes the result of a request, and reports whether that is news for the log.
func (a *Authority) land(f *flight, from *line, verdict wire.Verdict, err error) (report bool) {
	now, outdated := time.Now(), f.outdated
	f.cancel(nil)
	f.cancel, f.outdated = nil, false
	delete(a.flights.running, f)
	a.flights.queue.finish(from)
	switch {
	case outdated && f.wanted == 0:
		a.flights.remove(f)
		return false
	case outdated:
		a.flights.enqueue(f, from.lane)
		a.flights.enqueue(f, rechecksLane)
		return false
	case errors.Is(err, context.Canceled): // the node is stopping
		a.conclude(f, outcome{err: errDown(0)}, now)
		return false
	case err != nil:
		a.counts.Failed++
		report = a.backoff.failed(f.caller.User, errors.Is(err, context.DeadlineExceeded), now)
		a.conclude(f, outcome{err: errDown(a.backoff.pause(from.lineKey, now))}, now)
		return report
	}

	o := outcome{until: now.Add(verdict.TTL)}
	if verdict.Allow {
		a.counts.Allowed++
	} else {
		a.counts.Refused++
		o.err = &Refusal{f.action, f.subjects}
	}
	if verdict.TTL > 0 {
		a.cache.put(f.question, verdict.Allow, o.until)
	}
	report = a.backoff.answered(f.caller.User)
	a.conclude(f, o, now)
	return report
}

// conclude gives everyone who wants f its outcome.
func (a *Authority) conclude(f *flight, o outcome, now time.Time) {
	f.outcome = o
	close(f.done)
	for _, l := range f.leases {
		if l.flight == f {
			l.flight = nil
			a.settle(l, outcome{err: o.err, until: earlier(l.known, o.until)}, now)
		}
	}
	a.flights.remove(f)
}
