package rights

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

const (
	timeout     = 3 * time.Second
	concurrency = 32
	latency     = 10 * time.Millisecond
)

// A world is an authority and its back end, on a clock that moves only when all wait.
type world struct {
	*Authority
	t *testing.T

	mu         sync.Mutex
	decide     func(wire.Question) reply
	asked      int
	busy, peak int
}

// A reply is decided when its question arrives, and takes its time.
type reply struct {
	wire.Verdict
	err   error
	after time.Duration
}

var (
	allow  = reply{Verdict: wire.Verdict{Allow: true, TTL: time.Minute}, after: latency}
	refuse = reply{Verdict: wire.Verdict{TTL: time.Minute}, after: latency}
	broken = reply{err: errors.New("broken"), after: latency}
	silent = reply{after: time.Hour}
)

// simulate runs a test whose back end begins by allowing all.
func simulate(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{Authority: New(journal.Local(), slog.New(slog.DiscardHandler)), t: t}
		w.always(allow)
		w.Use(Options{BackEnd: w, Timeout: timeout, Concurrency: concurrency})
		go w.Run(t.Context())
		test(t, w)
	})
}

func (w *world) answer(decide func(wire.Question) reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.decide = decide
}

func (w *world) always(r reply) {
	w.answer(func(wire.Question) reply { return r })
}

// only gives one subject a reply of its own, and allows the rest.
func (w *world) only(name subject.Pattern, r reply) {
	w.answer(func(q wire.Question) reply {
		if slices.ContainsFunc(q.Subjects, name.Covers) {
			return r
		}
		return allow
	})
}

func (w *world) Ask(ctx context.Context, q wire.Question) (wire.Verdict, error) {
	w.mu.Lock()
	r := w.decide(q)
	w.asked++
	w.busy++
	w.peak = max(w.peak, w.busy)
	w.mu.Unlock()
	select {
	case <-time.After(r.after):
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy--
	return r.Verdict, r.err
}

func (*world) Close() {}

// wantAsked checks the number of requests since it was last called.
func (w *world) wantAsked(least, most int) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked < least || w.asked > most || w.peak > concurrency {
		w.t.Errorf("the back end had %d requests, and %d at once; want %d to %d", w.asked, w.peak, least, most)
	}
	w.asked = 0
}

func user(name string) *grant.Caller {
	return &grant.Caller{User: name, Claims: grant.NewClaims([]byte(`{"sub":"` + name + `"}`))}
}

// read returns the code of the refusal, if there is one.
func (w *world) read(name string, patterns ...subject.Pattern) fault.Code {
	return codeOf(w.MayRead(w.t.Context(), user(name), patterns))
}

func codeOf(err error) fault.Code {
	if err == nil {
		return ""
	}
	return fault.Public(err).Code
}

func (w *world) wantRead(want fault.Code, name string, patterns ...subject.Pattern) {
	w.t.Helper()
	if got := w.read(name, patterns...); got != want {
		w.t.Errorf("%s reading %s got %q, want %q", name, patterns, got, want)
	}
}

func (w *world) recheck(name string, patterns ...subject.Pattern) {
	w.Show([]entry.Recheck{{User: name, Patterns: patterns}})
}

// A stub is a source that always has more, and the waker of its guard.
type stub struct {
	closed atomic.Int32
}

func (*stub) Drain(*push.Buffer) push.Status { return push.Ready }
func (*stub) Fetch(*push.Buffer) error       { return nil }
func (*stub) Describe(*push.Standing)        {}
func (*stub) Heartbeat()                     {}
func (*stub) Wake()                          {}
func (s *stub) Close()                       { s.closed.Add(1) }

func (w *world) trySubscribe(caller *grant.Caller, patterns ...subject.Pattern) (*Guard, error) {
	source := new(stub)
	g, err := w.Guard(w.t.Context(), caller, 1, patterns, source)
	if err == nil {
		g.Open(source)
	}
	return g, err
}

func (w *world) subscribe(caller *grant.Caller, patterns ...subject.Pattern) *Guard {
	w.t.Helper()
	g, err := w.trySubscribe(caller, patterns...)
	if err != nil {
		w.t.Fatal(err)
	}
	return g
}

// wantState waits, and then checks that a subscription is "flowing" or "held", or has ended with a code and closed its source.
func (w *world) wantState(after time.Duration, g *Guard, want string) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	got := "held"
	if g.hasEnded() && g.source.(*stub).closed.Load() == 1 {
		got = string(codeOf(g.err))
	} else if g.Drain(nil) == push.Ready {
		got = "flowing"
	}
	if got != want {
		w.t.Errorf("the subscription is %s, want %s", got, want)
	}
}
