package rights

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Source is the subscription that a guard stands before.
type Source interface {
	push.Describer
	Drain(*push.Buffer) push.Status
	Fetch(*push.Buffer) error
	Heartbeat()
	Close()
}

// A Guard passes on the frames of a subscription for as long as that is allowed, and then ends it with an error.
type Guard struct {
	authority *Authority
	id        int64
	patterns  subject.Set
	waker     push.Waker
	lease     *lease // guarded by the authority; nil while the token covers all, and at the end

	mu     sync.Mutex // held while the source is drained, so that no frame follows a hold
	source Source     // nil until it is opened
	held   bool       // its right is in doubt, and its messages wait
	ended  bool
	err    error // why, until the subscriber has been told
	closed bool  // the source is
}

// Guard returns one for a subscription that the token or the back end allows, and may wait for that.
// [Guard.Close] must follow, and [Guard.Open] come before its other methods.
func (a *Authority) Guard(ctx context.Context, caller *grant.Caller, id int64, patterns subject.Set, waker push.Waker) (*Guard, error) {
	q, err := toRead(caller, patterns)
	if err != nil {
		return nil, err
	}
	g := &Guard{authority: a, id: id, patterns: patterns, waker: waker}
	if len(q.subjects) == 0 {
		return g, nil
	}
	if err := yielded(ctx, func() error { return a.journal.Sync(ctx) }); err != nil { // another node may have answered a recheck
		return nil, err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.addLease(g, q) // first, so that no recheck can come between the answer and the lease
	l.opening = true
	for deadline := time.Now().Add(a.patience()); time.Now().Before(deadline); l.doubted = false {
		a.mu.Unlock()
		o := a.decide(ctx, q)
		a.mu.Lock()
		if o.err != nil {
			a.dropLease(g)
			return nil, o.err
		}
		if !l.doubted {
			l.opening = false
			a.settle(l, o, time.Now())
			return g, nil
		}
	}
	a.dropLease(g)
	return nil, errBusy
}

// Doubt is [Authority.Guard] for a subscription that the back end allowed earlier, and it does not wait.
// The messages do, as after a recheck, however long the answer takes.
func (a *Authority) Doubt(caller *grant.Caller, id int64, patterns subject.Set, waker push.Waker) (*Guard, error) {
	q, err := toRead(caller, patterns)
	if err != nil {
		return nil, err
	}
	g := &Guard{authority: a, id: id, patterns: patterns, waker: waker}
	if len(q.subjects) > 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		l := a.addLease(g, q)
		l.given, l.rechecked = true, true
		a.doubt(l, time.Now())
	}
	return g, nil
}

// Standing says whether g holds its messages back, and whether it has ended, for a subscriber that gets some of
// them another way. Asked about a message in hand, it knows of every recheck before that message.
// The end of a hold wakes the waker.
func (g *Guard) Standing() (held, ended bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.held, g.ended
}

// Open gives g its source.
func (g *Guard) Open(source Source) {
	g.mu.Lock()
	g.source = source
	ended := g.ended
	g.mu.Unlock()
	if ended {
		g.closeSource()
	}
}

// Allows makes g the subscription of a caller with a new token, or returns why it cannot be. It does not
// wait: if the back end has to be asked, the messages do, and a refusal is then g's last frame.
func (g *Guard) Allows(caller *grant.Caller) error {
	q, err := toRead(caller, g.patterns)
	a := g.authority
	a.mu.Lock()
	defer a.mu.Unlock()
	old := g.lease
	switch {
	case g.hasEnded():
		return nil
	case err != nil:
		return err
	case len(q.subjects) == 0:
		a.dropLease(g)
		g.release()
	case old != nil && old.question.key() == q.key():
		old.question = q
	default:
		a.dropLease(g)
		l := a.addLease(g, q)
		l.given = old != nil && old.given && !slices.ContainsFunc(q.subjects, func(p subject.Pattern) bool { return !slices.Contains(old.subjects, p) })
		l.rechecked = old != nil && old.rechecked
		a.doubt(l, time.Now())
	}
	return nil
}

// Drain adds the source's frames to out or, once, the error that has ended it.
func (g *Guard) Drain(out *push.Buffer) push.Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err != nil {
		out.Fail(g.id, g.err)
		g.err = nil
	}
	if g.held || g.ended {
		return push.Idle
	}
	return g.source.Drain(out)
}

// Fetch is that of the source, unless its messages must wait.
func (g *Guard) Fetch(out *push.Buffer) error {
	g.mu.Lock()
	stopped := g.held || g.ended
	g.mu.Unlock()
	if stopped {
		return nil
	}
	return g.source.Fetch(out)
}

// Heartbeat is that of the source.
func (g *Guard) Heartbeat() {
	if !g.hasEnded() {
		g.source.Heartbeat()
	}
}

// Describe implements [push.Describer].
func (g *Guard) Describe(into *push.Standing) {
	g.source.Describe(into)
	held, _ := g.Standing()
	if held {
		into.State = push.Held
	}
}

// Dismissed reports whether g has sent its last frame.
func (g *Guard) Dismissed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ended {
		return g.err == nil
	}
	source, ok := g.source.(interface{ Dismissed() bool })
	return ok && source.Dismissed()
}

// Close ends g and its source, with no further frame.
func (g *Guard) Close() {
	g.authority.mu.Lock()
	g.authority.dropLease(g)
	g.authority.mu.Unlock()
	g.mu.Lock()
	g.ended, g.err = true, nil
	g.mu.Unlock()
	g.closeSource()
}

func (g *Guard) closeSource() {
	g.mu.Lock()
	open := g.source != nil && !g.closed
	g.closed = g.source != nil
	g.mu.Unlock()
	if open {
		g.source.Close()
	}
}

func (g *Guard) hasEnded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ended
}

func (g *Guard) hold() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = true
}

func (g *Guard) release() {
	g.mu.Lock()
	held := g.held
	g.held = false
	g.mu.Unlock()
	if held {
		g.waker.Wake()
	}
}

func (g *Guard) end(err error) {
	g.mu.Lock()
	g.ended, g.err = true, err
	g.mu.Unlock()
	g.waker.Wake()
}
