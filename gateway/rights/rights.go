// Package rights asks the application's back end about what a token does not grant. It remembers the
// answers, shares the requests among users, and ends the subscriptions that have lost their right.
package rights

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// A BackEnd answers questions. An error is no answer, and goes into the log.
type BackEnd interface {
	Ask(context.Context, wire.Question) (wire.Verdict, error)
	// Close drops its idle connections. It may be asked again afterwards.
	Close()
}

// Options are the back end, and how much it may be asked.
type Options struct {
	BackEnd     BackEnd
	Timeout     time.Duration // of one request
	Concurrency int           // requests at once
}

// An Authority decides what callers may read and publish: by their tokens and, for those that have
// [grant.Claims], by the back end. It is safe for concurrent use.
type Authority struct {
	options Options
	journal journal.Journal
	log     *slog.Logger
	wake    chan struct{} // has Run look for work

	mu      sync.Mutex // taken before a guard's; never held across I/O
	cache   cache
	flights flights
	backoff backoff
	leases  leases
	counts  Stats
}

// New returns an authority that goes by tokens alone, until it is given a back end.
func New(j journal.Journal, log *slog.Logger) *Authority {
	return &Authority{journal: j, log: log, wake: make(chan struct{}, 1), cache: cache{limit: cacheBytes}}
}

// Use gives a its back end. It must come before any other method.
func (a *Authority) Use(options Options) {
	a.options = options
}

// Asks reports whether there is a back end.
func (a *Authority) Asks() bool {
	return a.options.BackEnd != nil
}

// patience is the longest that anyone waits for an answer: a timeout for its turn, and one for the request.
func (a *Authority) patience() time.Duration {
	return 2 * a.options.Timeout
}

// Run sends the questions and keeps the rights of subscriptions current, until ctx ends.
func (a *Authority) Run(ctx context.Context) {
	if !a.Asks() {
		return
	}
	defer a.options.BackEnd.Close()
	var requests sync.WaitGroup
	defer requests.Wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-a.wake:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		ended, rest := a.step(ctx, &requests)
		for _, g := range ended {
			g.closeSource()
		}
		timer.Reset(rest)
	}
}

// step does a bounded part of what is due. It returns the subscriptions that have ended, and how long Run may rest.
func (a *Authority) step(ctx context.Context, requests *sync.WaitGroup) (ended []*Guard, rest time.Duration) {
	const effort = 256
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	rest = time.Second
	if a.cache.sweep(now, effort) || a.renewDue(now, effort) {
		rest = 0
	}
	a.backoff.sweep(now)
	a.launch(ctx, requests, now)
	ended, a.leases.ended = a.leases.ended, nil
	return ended, rest
}

func (a *Authority) nudge() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Stats are what an authority has done, and what it holds.
type Stats struct {
	Allowed, Refused, Failed int64 // requests to the back end
	Cached                   int64 // questions that needed none
	Postponed                int64 // callers who were told to retry
	Ended                    int64 // subscriptions that lost their right

	Open          int // questions that wait for their turn or their answer
	Subscriptions int // that rest on the back end's word
	CacheBytes    int64
	BackingOff    bool // the back end counts as down, and has failed in the last minute
}

// Stats returns the present ones.
func (a *Authority) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.counts
	s.Open, s.Subscriptions, s.CacheBytes, s.BackingOff = len(a.flights.byKey), a.leases.index.len(), a.cache.ledger.Total(), a.backoff.downLately(time.Now())
	return s
}

// A question is what a caller wants beyond its token.
type question struct {
	caller   *grant.Caller
	action   wire.Action
	subjects subject.Set
}

// A key is shared by the questions that the back end could not tell apart.
type key struct {
	claims   grant.Digest // covers the user
	action   wire.Action
	subjects string // [subject.Set.Key]
}

func (q question) key() key {
	return key{q.caller.Claims.Digest, q.action, q.subjects.Key()}
}

// A Yield gives up what others may need, before its request waits. What it returns, unless nil, takes that again.
type Yield func() (resume func(context.Context) error)

type yieldKey struct{}

// Yielding returns the context for a request that must not hold a turn while it waits for the back end.
func Yielding(ctx context.Context, yield Yield) context.Context {
	return context.WithValue(ctx, yieldKey{}, yield)
}

// YieldingAs returns ctx with the [Yield] of another context, if that has one.
func YieldingAs(ctx, other context.Context) context.Context {
	if yield, ok := other.Value(yieldKey{}).(Yield); ok {
		return Yielding(ctx, yield)
	}
	return ctx
}

// yielded runs wait without the turn of the request that ctx belongs to.
func yielded(ctx context.Context, wait func() error) error {
	var resume func(context.Context) error
	if yield, ok := ctx.Value(yieldKey{}).(Yield); ok {
		resume = yield()
	}
	if err := wait(); err != nil || resume == nil {
		return err
	}
	return resume(ctx)
}
