package rights

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

func numbered(prefix string, i int) subject.Pattern {
	return subject.Pattern(fmt.Sprint(prefix, "/", i))
}

func TestStormAsksOnceForEachQuestionAndFewAtOnce(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		const users = 1000
		for _, requests := range []int{users, 0} {
			var clients sync.WaitGroup
			for i := range 4 * users {
				clients.Go(func() { w.wantRead("", fmt.Sprint(i%users), "/a") })
			}
			clients.Wait()
			w.wantAsked(requests, requests)
		}
	})
}

func TestAnswersLastForTheirTTL(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.only("/no", refuse)
		for _, requests := range []int{2, 0, 2} {
			w.wantRead("", "alice", "/a", "/b")
			w.wantRead("", "alice", "/b")
			w.wantRead(fault.Forbidden, "alice", "/a", "/c", "/no")
			w.wantAsked(requests, requests)
			time.Sleep(31 * time.Second)
		}
		w.wantRead("", "alice", "/c") // it was refused only in company

		once := allow
		once.TTL = 0
		w.always(once)
		time.Sleep(2 * time.Minute)
		w.wantRead("", "alice", "/a")
		w.wantRead("", "alice", "/a")
		w.wantAsked(3, 3)
		if s := w.Stats(); s.CacheBytes != 0 || s.Open != 0 || len(w.flights.queue.lines) != 0 {
			t.Errorf("left over: %+v", s)
		}
	})
}

func TestUserWithEndlessSubjectsTakesNeitherTheTurnsNorTheAnswersOfOthers(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Authority.mu.Lock()
		w.cache.limit = 64 << 10
		w.Authority.mu.Unlock()
		w.wantRead("", "alice", "/before")
		var greedy sync.WaitGroup
		for i := range maxWaiting + concurrency {
			greedy.Go(func() { w.read("greedy", numbered("/x", i)) })
			synctest.Wait()
		}
		w.wantRead(fault.RateLimited, "greedy", "/more")
		began := time.Now()
		if w.wantRead("", "alice", "/meanwhile"); time.Since(began) != latency {
			t.Errorf("another user waited for %s", time.Since(began))
		}
		greedy.Wait()
		w.wantAsked(maxWaiting, 2*maxWaiting)
		w.wantRead("", "alice", "/before")
		w.wantAsked(0, 0)
		if held := w.Stats().CacheBytes; held > 64<<10 {
			t.Errorf("the cache has %d bytes", held)
		}
	})
}

func TestBackEndThatIsDownIsSparedAndThenUsedAgain(t *testing.T) {
	for name, failure := range map[string]reply{"broken": broken, "silent": silent} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.wantRead("", "known", "/a")
				w.always(failure)
				const outage = 20 * time.Second
				var clients sync.WaitGroup
				for i := range 500 {
					clients.Go(func() {
						for start := time.Now(); time.Since(start) < outage+10*time.Second; time.Sleep(time.Second) {
							began := time.Now()
							switch code := w.read(fmt.Sprint(i), "/a"); {
							case code == "" && time.Since(start) >= outage:
								return
							case code != fault.Overloaded || time.Since(began) > 2*timeout:
								t.Errorf("got %q after %s", code, time.Since(began))
							}
						}
						t.Error("a client never got in")
					})
				}
				time.Sleep(outage)
				w.wantAsked(concurrency, 200)
				w.wantRead("", "known", "/a")
				w.always(allow)
				clients.Wait()
			})
		})
	}
}

func TestUsersWhoBreakTheBackEndPauseNobodyElseForLongAndKeepNoRight(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		g := w.subscribe(user("0"), "/room")
		w.only("/odd/*", broken)
		var hostile sync.WaitGroup
		for i := range 5 {
			hostile.Go(func() {
				for n := range 2000 {
					w.read(fmt.Sprint(i), numbered("/odd", n))
					time.Sleep(5 * time.Millisecond)
				}
			})
		}
		time.Sleep(lastPause)
		for n := range 50 {
			w.wantRead("", "alice", numbered("/a", n))
			time.Sleep(100 * time.Millisecond)
		}
		w.only("/room", refuse)
		w.recheck("0")
		w.wantState(latency, g, "forbidden")
		hostile.Wait()
	})
}
