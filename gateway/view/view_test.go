package view

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	journal "github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// A node is views, and the hub and state machine that feed them.
type node struct {
	*Views
	t       testing.TB
	machine *state.Machine

	mu    sync.Mutex
	turns map[fair.Payer]int
}

func newNode(t testing.TB, tailBytes, maxBytes int64) *node {
	store := testkit.Must(history.Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	testkit.Must(0, store.BeginEpoch(history.NewEpochID(), message.Guaranteed, nil))
	counters := new(fanout.Counters)
	hub := fanout.NewHub(store, store.State(), tailBytes, counters)
	n := &node{t: t, turns: map[fair.Payer]int{}, machine: testkit.Must(state.Load(store, state.Node{Latest: hub, Revocations: revocation.NewTable(nil)}))}
	n.Views = New(hub, counters, n, maxBytes)
	var running sync.WaitGroup
	running.Go(func() { n.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		if queries, bytes := n.Size(); queries != 0 || bytes != 0 || len(n.tables) != 0 {
			t.Errorf("after the stop, %d queries and %d tables take %d bytes", queries, len(n.tables), bytes)
		}
		_ = store.Close()
	})
	return n
}

func (n *node) Scan(ctx context.Context, payer fair.Payer, step func() error) error {
	n.mu.Lock()
	n.turns[payer]++
	n.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return step()
}

func (n *node) publish(items ...journal.Item) {
	n.hub.Deliver(testkit.Must(n.machine.Apply([]journal.Entry{journal.Publish{Time: time.Now().UnixMilli(), Items: items}})))
}

func value(number int, data string) journal.Item {
	return journal.Item{Message: message.Message{Subject: subject.Subject(fmt.Sprint("/rows/", number)), Data: []byte(data), Retained: true}}
}

// fill publishes so many rows, whose n is their number.
func (n *node) fill(rows int) {
	items := make([]journal.Item, rows)
	for i := range items {
		items[i] = value(i, fmt.Sprintf(`{"n":%d,"note":"long enough to be worth a patch"}`, i))
	}
	n.publish(items...)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A client builds its rows from a viewer's frames, as the manual says.
type client struct {
	*Viewer
	out      push.Buffer
	onResult func()

	testkit.Window
	failure string // the code of its error

	results, wholes, patches int
}

type lines struct{}

func (lines) AppendFrame(dst, head, body, _ []byte) []byte {
	return append(append(append(dst, head...), body...), '\n')
}

func windowOf(where string, offset, limit int, order ...string) push.Subscribe {
	return push.Subscribe{
		Patterns: subject.Set{"/rows/*"}, Where: testkit.Must(query.ParseFilter([]byte(where))), Delta: true,
		Window: &push.Window{Order: testkit.Must(query.ParseOrder(order)), Offset: offset, Limit: limit},
	}
}

func as(user string, want push.Subscribe) push.Subscribe {
	want.Payer = fair.Payer{Name: user}
	return want
}

// open starts a client that holds the given rows.
func (n *node) open(want push.Subscribe, rows ...testkit.Frame) *client {
	c := &client{out: push.Buffer{Limit: 4 << 10, Encoder: wire.JSON(lines{})}, Window: testkit.Window{Rows: rows}, onResult: func() {}}
	for _, row := range rows {
		want.Window.Have = append(want.Window.Have, row.Fingerprint())
	}
	c.Viewer = testkit.Must(n.Open(1, want, c, &c.out))
	return c
}

func (*client) Wake() {}

func (c *client) read() (more bool) {
	status := c.Drain(&c.out)
	if status == push.NeedsFetch {
		testkit.Must(0, c.Fetch(&c.out))
	}
	for line := range strings.Lines(string(c.out.Bytes)) {
		switch frame := testkit.Must(testkit.ParseFrame([]byte(line))); frame.Op {
		case "message":
			c.take(frame)
		case "window":
			c.Apply(frame)
			c.results++
			c.onResult()
		case "error":
			c.failure = frame.Code
		}
	}
	c.out.Bytes = c.out.Bytes[:0]
	return status != push.Idle
}

func (c *client) readAll() *client {
	synctest.Wait()
	for c.read() {
		continue
	}
	return c
}

func (c *client) take(frame testkit.Frame) {
	if frame.Patch == nil {
		c.wholes++
	}
	for _, base := range c.Rows {
		if frame.Patch != nil && base.Subject == frame.Subject {
			c.patches++
			frame.Data = testkit.ApplyPatch(base.Data, frame.Patch)
		}
	}
	c.Apply(frame)
}

func (c *client) wantRows(t *testing.T, total int, numbers ...int) {
	t.Helper()
	var got, want []string
	for _, row := range c.readAll().Rows {
		got = append(got, row.Subject)
	}
	for _, n := range numbers {
		want = append(want, fmt.Sprint("/rows/", n))
	}
	if c.Total != total || fmt.Sprint(got) != fmt.Sprint(want) || c.failure != "" {
		t.Errorf("got %v of %d %s, want %v of %d", got, c.Total, c.failure, want, total)
	}
}

func TestViewerIsSentOnlyWhatItLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		n.fill(100)
		c := n.open(windowOf(`{"n":{"$lt":50}}`, 0, 3, "-n"))
		c.wantRows(t, 50, 49, 48, 47)

		n.publish(value(47, `{"n":49.5,"note":"long enough to be worth a patch"}`), value(10, `{"n":11}`))
		pass(2 * minPeriod)
		c.wantRows(t, 50, 47, 49, 48)
		n.publish(value(10, `{"n":12}`))
		pass(minPeriod)
		if c.readAll(); c.results != 2 || c.wholes != 3 || c.patches != 1 {
			t.Errorf("got %d results with %d whole rows and %d patches, want 2, 3 and 1", c.results, c.wholes, c.patches)
		}

		c.Close()
		scrolled := n.open(windowOf(`{"n":{"$lt":50}}`, 1, 3, "-n"), c.Rows...)
		scrolled.wantRows(t, 50, 49, 48, 46)
		if queries, _ := n.Size(); scrolled.wholes != 1 || queries != 1 {
			t.Errorf("scrolling by a row took %d rows and left %d queries", scrolled.wholes, queries)
		}
	})
}

func TestNewViewerOfARestingWindowGetsTheCurrentRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		n.fill(2)
		want := windowOf(`{}`, 0, 5, "n")
		want.Conflate = time.Minute
		early := n.open(want)
		early.wantRows(t, 2, 0, 1)
		n.publish(value(2, `{"n":2}`))
		late := n.open(want)
		late.wantRows(t, 3, 0, 1, 2)

		n.publish(journal.Item{Message: message.Message{Subject: "/rows/2", Deleted: true, Retained: true}})
		pass(time.Minute)
		early.wantRows(t, 2, 0, 1)
		late.wantRows(t, 2, 0, 1)
		if early.results != 1 || late.results != 2 {
			t.Errorf("got %d and %d results, want 1 and 2", early.results, late.results)
		}
	})
}

func TestResultsComeNoMoreOftenThanAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		want := windowOf(`{}`, 0, 1)
		want.Conflate = 5 * time.Second
		c := n.open(want).readAll()
		for i := range 120 {
			n.publish(value(0, fmt.Sprint(i)))
			n.open(want).Close()
			pass(100 * time.Millisecond)
			c.readAll()
		}
		if c.results != 3 {
			t.Errorf("got %d results in 12 seconds, want 3", c.results)
		}
	})
}

func TestWindowWithoutALimitEndsWhenItOutgrowsTheLargest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		for i := range push.MaxWindowRows + 1 {
			n.hub.Restore(&message.Message{Subject: subject.Subject("/rows/" + fmt.Sprint(i)), Data: []byte("1"), Retained: true}, false)
		}
		all, count := n.open(windowOf(`{}`, 0, push.NoLimit)), n.open(windowOf(`{}`, 0, 0))
		count.wantRows(t, push.MaxWindowRows+1)
		if all.readAll(); all.failure != "too_large" || !all.Dismissed() {
			t.Errorf("got %d rows and the error %q, want too_large", len(all.Rows), all.failure)
		}
	})
}

func TestHeaviestPayerGivesWayWhenMemoryIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 2 << 20
		n := newNode(t, 1<<20, limit)
		n.fill(2000)
		shared := windowOf(`{"n":{"$gt":1997}}`, 0, 5)
		n.open(as("greedy", shared)).readAll()
		innocent := n.open(as("innocent", shared))
		var greedy []*client
		for i := range 50 {
			greedy = append(greedy, n.open(as("greedy", windowOf(fmt.Sprintf(`{"field%d":null}`, i), 0, 5))).readAll())
		}
		ended := 0
		for _, c := range greedy {
			if c.readAll().failure == "overloaded" {
				ended++
			}
		}
		if _, bytes := n.Size(); ended == 0 || ended == len(greedy) || bytes > limit {
			t.Errorf("%d of %d queries were ended, and the rest take %d bytes", ended, len(greedy), bytes)
		}

		pass(time.Second)
		n.publish(value(0, `{"n":5000}`))
		pass(minPeriod)
		innocent.wantRows(t, 3, 0, 1998, 1999)
		if n.turns[innocent.payer] == 0 {
			t.Error("the query that both read still waits for the turns of the greedy")
		}
	})
}

func TestQueryThatNobodyReadsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		n.fill(1000)
		kept := n.open(windowOf(`{"n":1}`, 0, 5)).readAll()
		_, before := n.Size()
		n.open(windowOf(`{"note":{"$exists":true}}`, 0, 5, "note")).readAll().Close()
		pass(lingerTime + time.Second)
		if queries, bytes := n.Size(); queries != 1 || bytes != before {
			t.Errorf("%d queries take %d bytes, want one with %d", queries, bytes, before)
		}
		kept.Close()
		pass(lingerTime + time.Second)
		if queries, bytes := n.Size(); queries != 0 || bytes != 0 || n.counters.Subscriptions.Load() != 0 {
			t.Errorf("%d queries take %d bytes, want none", queries, bytes)
		}
	})
}
