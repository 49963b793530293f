package gateway

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// connectAtOnce connects clients of alice with the given wills, and returns the sessions of those that found room.
func (r *running) connectAtOnce(n int, will func(i int) message.Draft) (accepted []*MQTTSession) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			s, err := r.MQTT.Connect(r.t.Context(), alice, MQTTConnect{ClientID: fmt.Sprint(lastClient.Add(1)), Will: new(will(i)), Ended: func(error) {}})
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				accepted = append(accepted, s)
			} else if fault.Public(err).Code != fault.StorageFull {
				r.t.Errorf("a CONNECT got %v", err)
			}
		})
	}
	all.Wait()
	return accepted
}

var lastClient atomic.Int64

func (r *running) closeAll(sessions []*MQTTSession, will bool) {
	for _, s := range sessions {
		s.Close(will, nil)
	}
	r.awaitConnected(0)
}

func (r *running) publishAs(user string, d message.Draft) error {
	_, err := r.Publisher.Publish(r.t.Context(), &grant.Caller{User: user, Grant: alice.Grant}, []message.Draft{d}, func() {})
	return err
}

func smallWill(i int) message.Draft {
	return message.Draft{Subject: fmt.Sprint("/own/a/", i), Data: []byte("1")}
}

func TestWillsLeaveOthersRoomForSubjects(t *testing.T) {
	const limit = 1 << 20
	large := []byte(strings.Repeat("1", 20_000))
	for name, subjects := range map[string]int{"new subjects": 200, "one that exists": 1} {
		t.Run(name, func(t *testing.T) {
			cfg := config.Default()
			cfg.Limits.SnapshotBytes = limit
			node := run(t, openGateway(vfs.NewMem(), cfg))
			will := func(i int) message.Draft { return message.Draft{Subject: fmt.Sprint("/own/", i%subjects), Data: large} }
			must(0, node.publishAs("alice", will(0)))
			for _, published := range []bool{false, true} {
				sessions := node.connectAtOnce(200, will)
				if len(sessions) < 20 || len(sessions) > 70 { // about 50 fit, and one counts twice just before Connect returns
					t.Errorf("%d wills were accepted", len(sessions))
				}
				must(0, node.publishAs("bob", smallWill(len(sessions))))
				node.closeAll(sessions, published)
				if held := node.capacity.willBytes.Load(); held != 0 {
					t.Errorf("wills that are gone hold %d bytes", held)
				}
			}
			if used := node.capacity.subjectsUsed(); used > limit+limit/4 {
				t.Errorf("the subjects have %d bytes", used)
			}
			must(0, node.publishAs("bob", smallWill(0)))
		})
	}
}

func TestWillHoldsATenantsPlaceOnlyWhileItIsPendingAndSpendsNoRate(t *testing.T) {
	cfg := config.Default()
	cfg.Budgets = []config.Budget{{Match: "/own/{tenant}/**", MaxSubjects: 50, PublishRate: 1}}
	node := run(t, openGateway(vfs.NewMem(), cfg))
	sessions := node.connectAtOnce(60, smallWill)
	node.tenants.Tidy(time.Now().Add(time.Hour))
	more := node.connectAtOnce(1, func(int) message.Draft { return smallWill(60) })
	if err := node.publishAs("alice", smallWill(61)); len(sessions) != 50 || len(more) != 0 || err == nil {
		t.Errorf("%d wills were accepted, and later %d; a publish got %v", len(sessions), len(more), err)
	}
	node.closeAll(sessions, false)
	must(0, node.publishAs("alice", smallWill(61)))

	sessions = node.connectAtOnce(60, smallWill)
	node.closeAll(sessions, true)
	if page := must(node.Tenants(t.Context(), wire.TenantQuery{Limit: 1})); len(sessions) != 49 || page.Tenants[0].Subjects != 50 || node.Seq() != 50 {
		t.Errorf("%d wills have left %+v and %d messages", len(sessions), page, node.Seq())
	}
}

func TestRefusedConnectHoldsNoRoom(t *testing.T) {
	cfg := config.Default()
	cfg.Budgets, cfg.MQTT.UserSessions = []config.Budget{{Match: "/own/{tenant}/**", MaxSubjects: 1}}, 1
	node := run(t, openGateway(vfs.NewMem(), cfg))
	node.connect("first", -1)
	_, err := node.MQTT.Connect(t.Context(), alice, MQTTConnect{ClientID: "second", Will: new(smallWill(0)), Ended: func(error) {}})
	if held := node.capacity.willBytes.Load(); err == nil || held != 0 {
		t.Errorf("it got %v, and holds %d bytes", err, held)
	}
	must(0, node.publishAs("alice", smallWill(1)))
}

// A replica has checked no CONNECT, like the other nodes of a cluster.
func TestEveryNodeCountsTheRoomOfWillsAlsoAfterARestart(t *testing.T) {
	r := newSessionTable(t)
	r.follow(r.withWill("alice", "/a", 0), r.withWill("alice", "/b", 0))
	held := r.capacity.willBytes.Load()
	r.restart()
	if loaded := r.capacity.willBytes.Load(); held == 0 || loaded != held {
		t.Errorf("the wills held %d bytes, and after a restart %d", held, loaded)
	}
	r.follow(entry.Erase{Time: r.now, Patterns: subject.Set{"/a"}})
	testkit.Eventually(t, "the erasure", func() bool {
		return r.follow(entry.EraseStep{Time: r.now, Effort: 1000, Through: 1}).State.Erasures.Removed > 0
	})
	r.follow(r.withWill("alice", "/b", 0))
	if left := r.capacity.willBytes.Load(); left != held/2 {
		t.Errorf("one of two wills holds %d bytes of %d", left, held)
	}
}

func TestPendingWillsKeepTheirPlacesUnderReloadedBudgets(t *testing.T) {
	cfg := config.Default()
	node := run(t, openGateway(vfs.NewMem(), cfg))
	sessions := node.connectAtOnce(2, smallWill)
	cfg.Budgets = []config.Budget{{Match: "/own/{tenant}/**", MaxSubjects: 2}}
	node.config.Store(cfg)
	node.FollowSettings(t.Context())
	if err := node.publishAs("alice", smallWill(2)); err == nil {
		t.Error("a publish took the place of a will")
	}
	node.closeAll(sessions, false)
	must(0, node.publishAs("alice", smallWill(2)))
}
