package rights

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// MayRead returns an error unless the token or the back end lets the caller read each pattern.
// Its caller comes after a sync of the journal, so that no recheck that has been answered is missed.
func (a *Authority) MayRead(ctx context.Context, caller *grant.Caller, patterns subject.Set) error {
	q, err := toRead(caller, patterns)
	if err != nil || len(q.subjects) == 0 {
		return err
	}
	return a.decide(ctx, q).err
}

// toRead returns the question about the patterns that the token does not cover, or the refusal of one that is not for the back end to allow.
func toRead(caller *grant.Caller, patterns subject.Set) (question, error) {
	q := question{caller: caller, action: wire.Subscribing}
	if caller.Claims == nil {
		return q, caller.MayRead(patterns)
	}
	for i, p := range patterns {
		if grant.InInbox(subject.Subject(p)) || subject.Subject(p).IsRetained() {
			if err := caller.MayRead(patterns[i : i+1]); err != nil {
				return q, err
			}
		} else if !caller.Grant.Admin && !caller.Grant.Subscribe.Covers(p) {
			q.subjects = append(q.subjects, p)
		}
	}
	return q, nil
}

// Publishable reports whether it is for the back end to say if the caller may publish to p.
func Publishable(caller *grant.Caller, p subject.Pattern) bool {
	return caller.Claims != nil && !caller.Grant.Admin && !subject.Subject(p).Reserved() && !caller.Grant.Publish.Covers(p)
}

// ForPublish returns the caller as one who may also publish to the given [Publishable] subjects,
// if the back end allows them all. That caller is good for one request.
func (a *Authority) ForPublish(ctx context.Context, caller *grant.Caller, subjects subject.Set) (*grant.Caller, error) {
	q := question{caller, wire.Publishing, subjects}
	o := a.decide(ctx, q)
	if o.refused() && o.cached { // a refusal is final for a client, and another node may have answered a recheck
		if err := yielded(ctx, func() error { return a.journal.Sync(ctx) }); err != nil {
			return nil, err
		}
		o = a.decide(ctx, q)
	}
	if o.err != nil {
		return nil, o.err
	}
	return caller.Publishing(subjects), nil
}

// MayReceive reports whether the back end lets the caller receive any of the named subjects.
func (a *Authority) MayReceive(ctx context.Context, caller *grant.Caller, names []subject.Subject) (bool, error) {
	names = slices.DeleteFunc(names, grant.InInbox)
	if a.subscribed(caller, names) {
		return true, nil
	}
	for _, name := range names {
		o := a.decide(ctx, question{caller, wire.Subscribing, subject.Set{subject.Pattern(name)}})
		if !o.refused() {
			return o.err == nil, o.err
		}
	}
	return false, nil
}

// An outcome is what has become of a question.
type outcome struct {
	err    error     // nil if it is allowed
	until  time.Time // when an allow has to be asked for again
	cached bool
}

func (o outcome) refused() bool {
	return errors.As(o.err, new(*Refusal))
}

// decide answers from the cache, or waits for the back end.
func (a *Authority) decide(ctx context.Context, q question) outcome {
	a.mu.Lock()
	f, known := a.ask(q, callersLane, time.Now())
	a.mu.Unlock()
	if f == nil {
		return a.count(known)
	}

	var o outcome
	err := yielded(ctx, func() error {
		o = a.await(ctx, f)
		return o.err
	})
	return a.count(outcome{err: err, until: earlier(known.until, o.until)})
}

func (a *Authority) count(o outcome) outcome {
	if o.err != nil && fault.HeldBack(o.err) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.counts.Postponed++
	}
	return o
}

// await waits for a flight that the caller has joined.
func (a *Authority) await(ctx context.Context, f *flight) (o outcome) {
	timer := time.NewTimer(a.patience())
	defer timer.Stop()
	select {
	case <-f.done:
		return f.outcome
	case <-timer.C:
		o.err = errBusy
	case <-ctx.Done():
		o.err = ctx.Err()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flights.leave(f)
	return o
}

// earlier takes the zero time for none.
func earlier(s, t time.Time) time.Time {
	if s.IsZero() || !t.IsZero() && t.Before(s) {
		return t
	}
	return s
}

// A Refusal is the back end's no. It does not say which of several subjects it minds.
type Refusal struct {
	Action   wire.Action
	Subjects subject.Set
}

func (r *Refusal) Error() string {
	const text = "neither the token nor the back end lets this user %s to %s; have the back end allow it, and then call /v1/admin/recheck"
	if len(r.Subjects) == 1 {
		return fmt.Sprintf(text, r.Action, fmt.Sprintf("%q", r.Subjects[0]))
	}
	return fmt.Sprintf(text, r.Action, fmt.Sprintf("all of %q and %d more", r.Subjects[0], len(r.Subjects)-1))
}

// Unwrap returns what the client is told.
func (r *Refusal) Unwrap() error {
	return fault.Errorf(fault.Forbidden, "%s", r.Error())
}

var errBusy = fault.Errorf(fault.Overloaded, "the back end that grants rights has not answered in time, since it has too many questions (auth.authorize_concurrency) or rechecks overtake its answers; retry shortly")

func errDown(pause time.Duration) error {
	return fault.Retry(fault.Overloaded, max(pause, time.Second), "the back end that grants rights does not answer (auth.authorize_url), so nothing new is allowed; retry shortly")
}
