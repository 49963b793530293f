package rights

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

// minLease is the least time between two questions about a running subscription, however short the answer's life.
const minLease = 5 * time.Second

// A lease is the back end's word for one subscription. It is asked for again when it runs out, and
// only a refusal ends one that was given. The authority's lock guards it, and the callers of all in this file but subscribed hold that.
type lease struct {
	listing[*lease]
	question question
	guard    *Guard

	opening   bool      // its subscriber is still waiting for the first answer
	given     bool      // the back end has allowed these subjects to this user
	doubted   bool      // by a recheck or by new claims, and there has been no answer since
	rechecked bool      // by a recheck, so its right may be gone, and its messages wait however long the answer takes
	flight    *flight   // nil unless it is being asked for
	known     time.Time // when the answers end that the cache had for the rest of its subjects
}

type leases struct {
	index index[*lease]
	ended []*Guard // whose sources Run has yet to close
}

func (a *Authority) addLease(g *Guard, q question) *lease {
	l := &lease{question: q, guard: g}
	l.scope, l.item, g.lease = scope{q.caller.User, q.subjects}, l, l
	a.leases.index.add(&l.listing)
	return l
}

// dropLease takes a guard's lease away, if it has one.
func (a *Authority) dropLease(g *Guard) {
	if l := g.lease; l != nil {
		g.lease = nil
		a.leaveFlight(l)
		a.leases.index.remove(&l.listing)
	}
}

func (a *Authority) leaveFlight(l *lease) {
	if l.flight != nil {
		a.flights.leave(l.flight)
		l.flight = nil
	}
}

// doubt has l asked for at once, and holds its subscription's messages back meanwhile.
func (a *Authority) doubt(l *lease, now time.Time) {
	l.doubted = true
	if l.opening {
		return
	}
	l.guard.hold()
	a.leaveFlight(l)
	a.leases.index.schedule(&l.listing, now)
	a.nudge()
}

// renewDue asks for up to effort leases, and reports whether more may be due.
func (a *Authority) renewDue(now time.Time, effort int) (more bool) {
	for range effort {
		l, ok := a.leases.index.takeDue(now)
		switch {
		case !ok:
			return false
		case l.flight == nil:
			a.renew(l, now)
		case l.given: // its answer is overdue, and keeps its place in the queue
			l.resume()
		default:
			a.settle(l, outcome{err: errBusy}, now)
		}
	}
	return true
}

func (a *Authority) renew(l *lease, now time.Time) {
	in := renewalsLane
	if l.doubted {
		in = rechecksLane
	}
	f, known := a.ask(l.question, in, now)
	if f == nil {
		a.settle(l, known, now)
		return
	}
	l.flight, l.known = f, known.until
	f.leases = append(f.leases, l)
	if l.doubted {
		a.leases.index.schedule(&l.listing, now.Add(a.patience()))
	}
}

// settle acts on what has become of the question for l.
func (a *Authority) settle(l *lease, o outcome, now time.Time) {
	due := now.Add(minLease)
	switch {
	case o.err == nil:
		l.given, l.doubted, l.rechecked = true, false, false
		if o.until.After(due) {
			due = o.until
		}
	case o.refused() || !l.given:
		a.counts.Ended++
		a.dropLease(l.guard)
		l.guard.end(o.err)
		a.leases.ended = append(a.leases.ended, l.guard)
		return
	default:
		wait := fault.Public(o.err).RetryAfter()
		if !l.doubted {
			wait = minLease
		}
		due = now.Add(wait + rand.N(wait))
	}
	a.leases.index.schedule(&l.listing, due)
	l.resume()
}

// resume lets the messages flow, unless a recheck awaits its answer.
func (l *lease) resume() {
	if !l.rechecked {
		l.guard.release()
	}
}

// subscribed reports whether the back end has allowed the caller a running subscription that selects one of the names.
func (a *Authority) subscribed(caller *grant.Caller, names []subject.Subject) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.leases.index.find(entry.Recheck{User: caller.User}), func(l *lease) bool {
		return l.given && !l.doubted && l.question.caller.Claims.Digest == caller.Claims.Digest && slices.ContainsFunc(names, l.subjects.Match)
	})
}
