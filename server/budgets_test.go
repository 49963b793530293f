package server

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func withBudgets(budgets ...config.Budget) func(*config.Config) {
	return func(c *config.Config) { c.Budgets = budgets }
}

func (n *node) tenants() []wire.Tenant {
	var page wire.TenantPage
	testkit.Must(0, json.Unmarshal([]byte(n.Get("/v1/admin/tenants").Raw), &page))
	return page.Tenants
}

// sized returns a draft that counts for 100 bytes of history.
func sized(name string) obj {
	return obj{"subject": name, "data": strings.Repeat("x", 100-32-2-len(name))}
}

func TestGreedyTokenPushesOutOnlyItsOwnHistory(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.History.MaxBytes = 10_000 })
	as := func(user string) testkit.API {
		return n.As(token(t, user, grant.Grant{Publish: subject.Set{"/chat", subject.Pattern("/room/*/" + user)}}, time.Hour))
	}
	cursor := n.head()
	as("alice").Batch(obj{"subject": "/room/1/alice", "data": 1}, obj{"subject": "/chat", "data": 2})
	var flood []obj
	for i := range 200 {
		flood = append(flood, sized(fmt.Sprint("/room/", i, "/mallory")), sized("/chat"))
	}
	as("mallory").Batch(flood...)
	n.awaitHistory("/**", 2+99)

	n.restart()
	testkit.WantOutline(t, n.visit("/room/*/alice", obj{"cursor": cursor}), "subscribed", "recovered /room/1/alice 1", "synced full")
	if frames := n.visit("/chat", obj{"cursor": cursor}); frames[1].Op != "resync" || number(t, n.History("/chat")[0]) != 2 {
		t.Errorf("a reader of the shared subject got %s, and its history starts with %s", frames[1], n.History("/chat")[0])
	}
}

func TestBudgetsCanBeAddedChangedAndRemovedOverExistingData(t *testing.T) {
	n := startNode(t)
	cursor := n.head()
	n.Batch(obj{"subject": "/t/quiet/a", "data": 1}, obj{"subject": "/other", "data": 2})
	n.Batch(slices.Repeat([]obj{sized("/t/busy/a"), sized("/t/busy/b")}, 50)...)
	reconfigure := func(age time.Duration, budgets ...config.Budget) {
		n.config.History.MaxAge, n.config.Budgets = age, budgets
		n.restart()
	}

	reconfigure(time.Hour, config.Budget{Match: "/t/{tenant}/**", MaxBytes: 5000})
	n.awaitHistory("/**", 2+50)
	reconfigure(time.Millisecond, config.Budget{Match: "/t/{tenant}/**", MaxBytes: 2000, MaxAge: time.Hour})
	n.awaitHistory("/**", 1+20)

	n.restart()
	testkit.WantOutline(t, n.visit("/t/quiet/**", obj{"cursor": cursor}), "subscribed", "recovered /t/quiet/a 1", "synced full")
	for _, pattern := range []string{"/t/busy/**", "/other"} {
		if frames := n.visit(pattern, obj{"cursor": cursor}); frames[1].Op != "resync" {
			t.Errorf("a reader of %s got %s", pattern, frames[1])
		}
	}
	want := wire.Tenant{Tenant: "busy", Budget: "/t/{tenant}/**", Bytes: 2000, Messages: 20, Subjects: 2, Limits: wire.TenantLimits{MaxAgeMS: 3_600_000, MaxBytes: 2000}}
	if got := n.tenants(); len(got) != 2 || got[0] != want {
		t.Errorf("the tenants are %+v", got)
	}

	reconfigure(time.Millisecond)
	n.awaitHistory("/**", 0)
}

func TestTenantAtALimitIsRefusedAlone(t *testing.T) {
	n := startNode(t, withBudgets(config.Budget{Match: "/few/{tenant}/*", MaxSubjects: 1}, config.Budget{Match: "/slow/{tenant}", PublishRate: 1}))
	n.Publish("/few/a/1", 1)
	n.restart()
	n.Batch(slices.Repeat([]obj{sized("/slow/a")}, 600)...)
	for name, want := range map[string]int{
		"/few/a/1": http.StatusOK, "/few/a/2": http.StatusServiceUnavailable, "/few/b/2": http.StatusOK, "/slow/a": http.StatusTooManyRequests, "/slow/b": http.StatusOK,
	} {
		if answer := n.Do(http.MethodPost, "/v1/publish"+name, 1); answer.Status != want {
			t.Errorf("%s: status %d, %v", name, answer.Status, answer.Error)
		}
	}
	if got := n.tenants(); got[0].Refused.PublishRate != 1 || got[1].Refused.MaxSubjects != 1 || got[0].MessagesPerSecond == 0 {
		t.Errorf("the tenants are %+v", got)
	}
	if answer := n.As(token(t, "a", grant.Grant{Metrics: true}, time.Hour)).Do(http.MethodGet, "/v1/admin/tenants", nil); answer.Status != http.StatusForbidden {
		t.Errorf("a token that is no admin's got the status %d", answer.Status)
	}
}

func TestTrimsOfBudgetsSurvivePowerLossAtEveryWrite(t *testing.T) {
	const batches, each = 2, 30
	settings := func(c *config.Config) {
		c.History.MaxBytes, c.Budgets = 4200, config.Budgets{{Match: "/t/{tenant}/**", MaxBytes: 1500}}
	}
	recorder := &crashRecorder{disk: vfs.NewCrashableMem(), rng: rand.New(rand.NewPCG(1, 0))}
	n := startNodeOn(t, errorfs.Wrap(recorder.disk, errorfs.InjectorFunc(recorder.record)), settings)
	cursor := n.head()
	n.Batch(sized("/t/quiet/a"), sized("/t/quiet/a"))
	recorder.mu.Lock()
	recorder.crashes = nil
	recorder.mu.Unlock()
	for range batches {
		recorder.learn(n.Batch(slices.Repeat([]obj{sized("/t/busy/a"), sized("/other")}, each)...)[2*each-1].Seq, "")
		n.awaitHistory("/**", 2+15+25)
	}
	recorder.stopped.Store(true)
	n.stop()

	for _, c := range recorder.crashes {
		n := startNodeOn(t, c.disk, withBudgets(config.Budget{Match: "/t/{tenant}/**"})) // which trims nothing more
		head, counted := n.History("/**"), int64(0)
		seq := head[len(head)-1].Seq
		for _, tenant := range n.tenants() {
			counted += tenant.Messages
		}
		if seq < c.known || counted != int64(len(n.History("/t/**"))) {
			t.Fatalf("before %s: history ends at %d of %d, and the tenants have %d messages", c.before, seq, c.known, counted)
		}
		published := int(seq-2) / 2
		for pattern, want := range map[string]struct{ all, least int }{"/t/quiet/*": {2, 2}, "/t/busy/*": {published, 15}, "/other": {published, 25}} {
			left, told := len(n.History(pattern)), n.visit(pattern, obj{"cursor": cursor})[1].Op == "resync"
			if left < min(want.all, want.least) || told != (left < want.all) {
				t.Fatalf("before %s: %s has %d of %d messages, and a resync is %t", c.before, pattern, left, want.all, told)
			}
		}
		n.stop()
	}
}
