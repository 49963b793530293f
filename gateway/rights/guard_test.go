package rights

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestSubscriptionOutlivesAnOutageButNotARefusalAfterItsTTL(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		first, second := w.subscribe(user("alice"), "/a"), w.subscribe(user("alice"), "/a")
		w.wantState(90*time.Second, first, "flowing")
		w.wantAsked(2, 2)
		w.always(broken)
		w.wantState(10*time.Minute, first, "flowing")
		second.Close()
		w.always(refuse)
		w.wantState(2*minLease+time.Second, first, "forbidden")
		first.Close()
		if s := w.Stats(); s.Subscriptions != 0 || s.Ended != 1 || first.source.(*stub).closed.Load() != 1 {
			t.Errorf("got %+v", s)
		}
	})
}

func TestSubscriptionWithoutATTLIsAskedForRarely(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		once := allow
		once.TTL = 0
		w.always(once)
		w.wantState(time.Minute, w.subscribe(user("alice"), "/a"), "flowing")
		w.wantAsked(10, 13)
	})
}

func TestRecheckHoldsMessagesBackUntilItsAnswer(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		kept, lost, other := w.subscribe(user("alice"), "/a"), w.subscribe(user("alice"), "/b"), w.subscribe(user("bob"), "/b")
		w.only("/b", refuse)
		w.recheck("alice")
		w.wantState(0, kept, "held")
		w.wantState(0, lost, "held")
		w.wantState(0, other, "flowing")
		w.wantState(latency, kept, "flowing")
		w.wantState(0, lost, "forbidden")
		w.wantAsked(5, 5)
	})
}

func TestRecheckInAnOutageIsRepeatedUntilItIsAnswered(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		g := w.subscribe(user("alice"), "/a")
		w.always(silent)
		w.recheck("", "/*")
		w.wantState(timeout, g, "held")
		if g.Allows(&grant.Caller{User: "alice", Claims: grant.NewClaims([]byte(`{"new":1}`))}) != nil {
			t.Fatal("refused without asking")
		}
		w.wantState(10*time.Second, g, "held")
		w.wantRead(fault.Overloaded, "alice", "/a")
		w.always(refuse)
		w.wantState(timeout+5*time.Second, g, "forbidden")
	})
}

func TestRecheckThatWaitsLongForItsTurnLetsNothingThrough(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		var last *Guard
		for i := range 500 {
			last = w.subscribe(user("alice"), numbered("/room/", i))
		}
		slow := refuse
		slow.after = timeout / 2
		w.always(slow)
		w.recheck("alice")
		for !last.hasEnded() {
			w.wantState(0, last, "held")
			time.Sleep(timeout)
			synctest.Wait()
		}
	})
}

func TestAnswerThatARecheckOvertakesIsNotUsed(t *testing.T) {
	for _, known := range []subject.Pattern{"/other", "/lost"} { // the right is being asked for, or was taken from the cache
		simulate(t, func(t *testing.T, w *world) {
			w.wantRead("", "alice", known)
			go func() {
				time.Sleep(latency / 2)
				w.only("/lost", refuse)
				w.recheck("", "/lost")
			}()
			if _, err := w.trySubscribe(user("alice"), "/kept", "/lost"); codeOf(err) != fault.Forbidden {
				t.Errorf("the subscription got %v", err)
			}
			w.wantRead(fault.Forbidden, "alice", "/lost")
		})
	}
}

func TestNewTokenNeedsAnAnswerOnlyForWhatTheBackEndNeverAllowed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		before := &grant.Caller{User: "alice", Grant: grant.Grant{Subscribe: subject.Set{"/own"}}, Claims: grant.NewClaims([]byte(`{"old":1}`))}
		own, asked := w.subscribe(before, "/own"), w.subscribe(before, "/asked")
		w.always(broken)
		if own.Allows(user("alice")) != nil || asked.Allows(user("alice")) != nil {
			t.Fatal("refused without asking")
		}
		w.wantState(0, own, "held")
		w.wantState(latency, own, "overloaded")
		w.wantState(0, asked, "flowing")
		w.always(refuse)
		w.wantState(5*time.Second, asked, "forbidden")
	})
}

func TestRecheckOfManyLetsANewSubscriberIn(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var last *Guard
		for i := range 1000 {
			last = w.subscribe(user(fmt.Sprint(i)), "/a")
		}
		w.recheck("", "/a")
		time.Sleep(latency)
		began := time.Now()
		if w.subscribe(user("new"), "/a"); time.Since(began) > 2*latency {
			t.Errorf("it waited for %s", time.Since(began))
		}
		w.wantState(time.Second, last, "flowing")
		w.wantAsked(2001, 2001)
	})
}

func TestIndexFindsWhatAScanWould(t *testing.T) {
	for _, seed := range testkit.Seeds(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		patterns := func() (set subject.Set) {
			for range 1 + random.IntN(2) {
				var text strings.Builder
				for range random.IntN(3) {
					text.WriteString(pick("/a", "/ab", "/$a", "/*", "/!"))
				}
				set = append(set, subject.Pattern(text.String()+pick("/a", "/ab", "/*", "/**")))
			}
			return subject.NewSet(set...)
		}
		var x index[int]
		var all []*listing[int]
		for i := range 300 {
			all = append(all, &listing[int]{scope: scope{pick("u", "uv"), patterns()}, item: i})
			x.add(all[i])
		}
		for _, l := range all[:50] {
			x.remove(l)
		}
		for range 200 {
			r := entry.Recheck{User: pick("", "", "u"), Patterns: patterns()}
			var want []int
			for _, l := range all[50:] {
				if l.hit(r) {
					want = append(want, l.item)
				}
			}
			if got := slices.Sorted(slices.Values(x.find(r))); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %v found %v, want %v", seed, r, got, want)
			}
		}
	}
}
