package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

var countingRules = withRules(
	config.Rule{Match: "/rooms/1", MaxMessages: 5},
	config.Rule{Match: "/rooms/secret/**", Watchers: new(false)},
	config.Rule{Match: "/rooms/**", Watchers: new(true)},
	config.Rule{Match: "/a", Watchers: new(true)},
)

// awaitWatchers waits until the counts are the given ones, each as the end of its subject and its number.
func (n *node) awaitWatchers(want ...string) {
	n.t.Helper()
	brief := strings.NewReplacer("/$watchers", "", `{"subscriptions":`, "", "}", "")
	testkit.Eventually(n.t, fmt.Sprint("the watchers are ", want), func() bool {
		return slices.EqualFunc(subjectsAndData(n.Snapshots("/$watchers/**")), want, func(got, want string) bool { return brief.Replace(got) == want })
	})
}

func TestEverySubscriptionCountsOnceUnderThePatternsThatItGave(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewCrashableMem(), countingRules)
	s := n.Dial()
	for i, options := range []obj{
		{"subject": "/rooms/1"},
		{"subject": "/rooms/1", "conflate_ms": 50},
		{"subject": "/rooms/*", "where": obj{"n": 1}},
		{"subject": "/rooms/*", "order_by": []string{"n"}, "limit": 5},
		{"subjects": []string{"/rooms/1", "/rooms/$any", "/**", "/rooms/secret/*", "/other", "/$watchers/**"}},
	} {
		options["op"], options["id"] = "subscribe", i+1
		s.Send(options)
	}
	listen(n.API)
	stream := testkit.Must(n.TryLink(t.Context(), true))
	testkit.Must(0, stream.TrySend(obj{"op": "subscribe", "subjects": []string{"/a"}}))
	n.Get("/v1/snapshot/rooms/2")
	n.awaitWatchers("/$all 1", "/a 2", "/rooms/$$any 1", "/rooms/$any 2", "/rooms/1 3")

	stream.Cut()
	s.Send(obj{"op": "unsubscribe", "id": 4})
	s.Send(obj{"op": "unsubscribe", "id": 5})
	n.awaitWatchers("/a 1", "/rooms/$any 1", "/rooms/1 2")

	n.disk = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	s.Cut()
	n.restart()
	wantValues(t, n.Snapshots("/$watchers/**"))
}

func TestStormOfJoinsCostsAMessageASecond(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem(), countingRules)
	s, began := n.Dial(), time.Now()
	for i := range 300 {
		s.Subscribe("/rooms/1", obj{"id": i + 1})
		time.Sleep(time.Millisecond)
	}
	n.awaitWatchers("/rooms/1 300")
	if got, most := len(n.History("/$watchers/**")), 1+int(time.Since(began)/time.Second); got > most {
		t.Errorf("it cost %d messages, want at most %d", got, most)
	}
}

func TestWatchersFollowGrantsAndLimits(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem(), countingRules, func(c *config.Config) { c.Limits.WatchRate = 1 })
	wantRefusal(t, n.user("alice").Do(http.MethodGet, "/v1/snapshot/$watchers/rooms/1", nil), 403, "forbidden", "subscribe")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/$watchers/rooms/1", "1"), 403, "forbidden", "server")
	s := n.As(token(t, "bob", grant.Grant{Subscribe: subject.Set{"/rooms/*"}}, time.Hour)).Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a"})
	s.Expect("error")

	var many []string
	for i := range 200 {
		many = append(many, fmt.Sprint("/rooms/", i))
	}
	s.Send(obj{"op": "subscribe", "id": 1, "subjects": many})
	s.Until("synced")
	s.Send(obj{"op": "subscribe", "id": 2, "subject": "/rooms/new"})
	if f := s.Next(); f.Code != "rate_limited" || !strings.Contains(f.Message, "limits.watch_rate") {
		t.Errorf("got %s", f)
	}
	s.Subscribe("/rooms/1", obj{"id": 2})
	n.user("alice").Dial().Subscribe("/rooms/hers", nil)
	s.Cut()
	n.awaitWatchers("/rooms/hers 1")
}

func TestSubscriptionThatLosesItsRightStopsCounting(t *testing.T) {
	t.Parallel()
	n := startAsking(t, countingRules)
	n.backEnd.Set(true, "alice subscribe /rooms/1")
	n.alice.Dial().Subscribe("/rooms/1", nil)
	n.awaitWatchers("/rooms/1 1")
	n.backEnd.Set(false, "alice subscribe /rooms/1")
	n.recheck(obj{"user": "alice"})
	n.awaitWatchers()
}

func TestSubscribersCannotOverfillAConsumerOfWatchers(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewMem(), countingRules)
	n.Define("c", "/$watchers/rooms/1", obj{"max_bytes": 300})
	s := n.Dial()
	s.Subscribe("/rooms/1", nil)
	n.AwaitCounts("c", testkit.Counts{Pending: 1})
	s.Send(obj{"op": "subscribe", "id": 2, "subject": "/rooms/1"})
	wantFailure(t, s.Next(), "storage_full", `"c"`)
	s.Subscribe("/rooms/2", obj{"id": 2})
}
