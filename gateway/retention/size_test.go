package retention

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/task"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

const (
	alice, bob, mallory = 1, 2, 3
	messageBytes        = 100
)

// A sweptNode runs its sweeps when it is told to, at a time that the test sets.
type sweptNode struct {
	*Node
	t      testing.TB
	now    int64
	sweeps []task.Step
}

// newSweptNode returns one with room for so many messages, and the sweeps of so many members.
func newSweptNode(t testing.TB, room, members int, tweak func(*config.Config)) *sweptNode {
	cfg := config.Default()
	cfg.History.MaxBytes = config.Bytes(room * messageBytes)
	if tweak != nil {
		tweak(&cfg)
	}
	n := &sweptNode{Node: startNode(t, cfg), t: t, now: 1}
	for range members {
		n.sweeps = append(n.sweeps, (&enforcer{node: n.Node}).step)
	}
	n.sweeps = append(n.sweeps, (&foldSweep{node: n.Node, keep: 10}).step)
	return n
}

// publish publishes to each subject that name gives for the numbers from first up to end.
func (n *sweptNode) publish(publisher uint64, grant subject.Pattern, first, end int, name func(int) string) {
	e := entry.Publish{Time: n.now}
	for i := first; i < end; i++ {
		m := message.Message{Subject: subject.Subject(name(i)), Publisher: publisher, Grant: grant.Shape()}
		m.Data = make([]byte, messageBytes-m.Size())
		e.Items = append(e.Items, entry.Item{Message: m, Guaranteed: true})
	}
	testkit.Must(n.commit(n.t.Context(), e))
}

func (n *sweptNode) sweep() {
	for quiet := 0; quiet < 8; quiet++ { // a sweep may rest between two rounds
		for _, step := range n.sweeps {
			if testkit.Must(step(n.t.Context(), n.now)) {
				quiet = 0
			}
		}
	}
}

// left returns the seqs that history has of a pattern, by their publisher.
func (n *sweptNode) left(p subject.Pattern) map[uint64][]uint64 {
	seqs := map[uint64][]uint64{}
	for r := (history.Range{Patterns: subject.Set{p}, Through: n.Hub.State().Head}); r.After < r.Through; {
		r.After = testkit.Must(n.Store.Read(fair.Payer{}, r, func(m *message.Message) bool {
			seqs[m.Publisher] = append(seqs[m.Publisher], m.Seq)
			return true
		}))
	}
	return seqs
}

func (n *sweptNode) wantGaps(after uint64, want map[subject.Pattern]bool) {
	n.t.Helper()
	for p, gap := range want {
		if n.Store.Gap(subject.Set{p}, after, 0) != gap {
			n.t.Errorf("a gap in %s after %d: %t", p, after, !gap)
		}
	}
}

func always(name string) func(int) string { return func(int) string { return name } }

func numbered(format string) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, i) }
}

func TestGreedyPublisherPushesOutOnlyItsOwnHistory(t *testing.T) {
	for grant, name := range map[subject.Pattern]func(int) string{
		"/u/mallory":      always("/u/mallory"),
		"/u/mallory/**":   numbered("/u/mallory/%d"),
		"/room/*/mallory": numbered("/room/%d/mallory"),
		"/chat":           always("/chat"),
	} {
		t.Run(string(grant), func(t *testing.T) {
			n := newSweptNode(t, 300, 3, nil)
			n.publish(alice, "/room/*/alice", 0, 100, numbered("/room/%d/alice"))
			n.publish(bob, "/chat", 0, 10, always("/chat"))
			for i := 0; i < 2000; i += 50 {
				n.publish(mallory, grant, i, i+50, name)
				n.sweep()
			}
			if left := n.left("/**"); len(left[alice]) != 100 || len(left[bob]) != 10 || len(left[mallory]) != 190 || left[mallory][0] != 2110-189 {
				t.Errorf("history has %v", left)
			}
			n.wantGaps(0, map[subject.Pattern]bool{"/room/*/alice": false, "/room/1/alice": false, "/u/alice/**": false, "/chat": grant == "/chat"})
			n.wantGaps(110, map[subject.Pattern]bool{subject.Pattern(name(0)): true, grant: true})
			if subjects := n.Store.Subjects(); subjects > 101+190+10+1 {
				t.Errorf("memory holds %d subjects", subjects)
			}
		})
	}
}

func TestAmongEqualsTheOldestGoesFirst(t *testing.T) {
	const publishers = 10
	n := newSweptNode(t, 1000, 1, nil)
	for turn := range 130 {
		for p := range uint64(publishers) {
			n.publish(p, "/**", 0, 1, always(fmt.Sprint("/s/", turn%7)))
		}
		n.sweep()
	}
	for p, seqs := range n.left("/**") {
		if len(seqs) != 100 || seqs[0] != 301+p {
			t.Errorf("publisher %d has %d messages from seq %d", p, len(seqs), seqs[0])
		}
	}
}

func TestNewcomerGetsAnEqualPartAndNoMore(t *testing.T) {
	n := newSweptNode(t, 640, 1, nil)
	n.publish(alice, "/a", 0, 640, always("/a"))
	for range 100 {
		n.publish(mallory, "/m", 0, 10, always("/m"))
		n.sweep()
	}
	if left := len(n.left("/a")[alice]); left < 300 || left > 320 {
		t.Errorf("the first publisher has %d of 640 messages left", left)
	}
}

func TestDeletionsThatMustStayDoNotKeepHistoryOverItsLimit(t *testing.T) {
	n := newSweptNode(t, 29, 1, nil) // a little less than there is
	for p := range uint64(40) {
		name := subject.Subject(fmt.Sprint("/s/", p))
		testkit.Must(n.commit(t.Context(), entry.Publish{Time: 1, Items: []entry.Item{
			{Message: message.Message{Subject: name, Publisher: 10 + p}, Guaranteed: true},
			{Message: message.Message{Subject: name, Publisher: mallory, Deleted: true}, Guaranteed: true},
		}}))
	}
	n.sweep()
	if bytes := n.Hub.State().Bytes; bytes > 29*messageBytes {
		t.Errorf("history has %d bytes", bytes)
	}
}

func withBudgets(budgets ...config.Budget) func(*config.Config) {
	return func(c *config.Config) { c.Budgets = budgets }
}

func TestTenantOverItsBytesLosesItsOwnOldest(t *testing.T) {
	n := newSweptNode(t, 100, 3, withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxBytes: 30 * messageBytes}))
	n.publish(alice, "/**", 0, 40, always("/other"))
	n.publish(alice, "/**", 0, 30, always("/t/quiet/a"))
	for _, subjects := range []int{1, 7, math.MaxInt, 3} {
		n.publish(alice, "/**", 0, sweepStep+500, func(i int) string { return fmt.Sprint("/t/busy/", i%subjects) })
		n.sweep()
		head := n.Hub.State().Head
		if busy := n.left("/t/busy/**")[alice]; len(busy) != 30 || busy[0] != head-29 || len(n.left("/**")[alice]) != 100 {
			t.Fatalf("over %d subjects, the tenant has %v of %v", subjects, busy, n.left("/**"))
		}
	}
	n.wantGaps(0, map[subject.Pattern]bool{"/t/quiet/**": false, "/t/new/a": false, "/other": false, "/t/busy/2000": true, "/t/*/0": true})
}

func TestManyTenantsAreEachKeptWithinTheirBytes(t *testing.T) {
	const tenants = sweepStep + 500
	n := newSweptNode(t, 1_000_000, 1, withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxBytes: messageBytes}))
	n.publish(alice, "/**", 0, 2*sweepStep, always("/t/0/flood"))
	n.publish(alice, "/**", 0, tenants, numbered("/t/%d/a"))
	n.publish(alice, "/**", 0, tenants, numbered("/t/%d/b"))
	n.sweep()
	if left := n.left("/**")[alice]; len(left) != tenants || left[0] != 2*sweepStep+tenants+1 {
		t.Errorf("%d messages are left, from seq %d", len(left), left[0])
	}
}

func TestEachTenantIsOnePartOfAFullHistory(t *testing.T) {
	n := newSweptNode(t, 300, 1, withBudgets(config.Budget{Match: "/t/{tenant}/**"}))
	n.publish(alice, "/**", 0, 50, always("/other"))
	n.publish(alice, "/**", 0, 80, always("/t/quiet/a"))
	for p := range uint64(20) {
		n.publish(alice+p%10, "/**", 0, 50, always("/t/busy/a"))
		n.sweep()
	}
	if other, quiet := n.left("/other")[alice], n.left("/t/quiet/a")[alice]; len(other) != 50 || len(quiet) != 80 || n.Hub.State().Bytes != 300*messageBytes {
		t.Errorf("%d and %d messages are left, of %d bytes", len(other), len(quiet), n.Hub.State().Bytes)
	}
}

func TestLongAgeOfATenantCostsTheOthersNoMemoryAndItNoResync(t *testing.T) {
	const hour = int64(time.Hour / time.Millisecond)
	n := newSweptNode(t, 1_000_000, 1, func(c *config.Config) {
		c.History.MaxAge = 2 * time.Hour
		c.Budgets = config.Budgets{{Match: "/t/{tenant}/log/*", MaxAge: time.Hour}, {Match: "/t/{tenant}/**", MaxAge: 100 * time.Hour}}
		c.Subjects = config.Rules{{Match: "/ruled/*", MaxAge: time.Minute}}
	})
	n.publish(alice, "/**", 0, 1, always("/t/acme/old"))
	n.publish(alice, "/**", 0, 50, numbered("/ruled/%d"))
	n.now += hour
	n.sweep()
	n.wantGaps(0, map[subject.Pattern]bool{"/ruled/0": true, "/ruled/none": false})

	for i := 0; i < 1000; i += 100 {
		n.publish(alice, "/**", i, i+100, numbered("/once/%d"))
		n.publish(alice, "/**", i, i+100, numbered("/t/acme/log/%d"))
		n.now += 3 * hour
		n.sweep()
	}
	if left := n.left("/**")[alice]; !slices.Equal(left, []uint64{1}) || n.Store.Subjects() > 1+10+2 {
		t.Errorf("history has %v, and memory %d subjects", left, n.Store.Subjects())
	}
	n.wantGaps(0, map[subject.Pattern]bool{
		"/t/acme/old": false, "/t/acme/*": false, "/t/globex/**": false, "/t/acme/log/0": true, "/t/acme/**": true, "/once/0": true, "/ruled/0": true,
	})

	n.now += 101 * hour
	n.sweep()
	if state := n.Hub.State(); state.Floor != state.Head || n.Store.Subjects() != 0 {
		t.Errorf("in the end the floor is %d of %d, and memory has %d subjects", state.Floor, state.Head, n.Store.Subjects())
	}
}

func TestStubOutlastsTheHistoryOfItsTenant(t *testing.T) {
	n := newSweptNode(t, 100, 0, withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxAge: 48 * time.Hour}))
	for _, name := range []subject.Subject{"/t/acme/a", "/other"} {
		testkit.Must(n.commit(t.Context(), entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: name, Retained: true, ExpiresAt: 2}}}}))
	}
	for _, hours := range []time.Duration{25, 49} {
		testkit.Must((&expiredSweep{node: n.Node}).step(t.Context(), (hours * time.Hour).Milliseconds()))
		if tenant, other := n.Hub.Snapshot("/t/acme/a") != nil, n.Hub.Snapshot("/other") != nil; tenant != (hours == 25) || other {
			t.Errorf("after %d hours, the tenant's stub is there: %t, and the other: %t", hours, tenant, other)
		}
	}
}
