package fanout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

// A sharer is one of many readers that are alike in some ways, and so share frames.
type sharer struct {
	*Subscription
	out     push.Buffer
	framing lines
	at      uint64 // it has been given all through this seq
}

// step drains once, and checks that it gets the next messages of history, in frames of its own.
func (r *sharer) step(t *testing.T, history []message.Message) push.Status {
	r.out.Bytes = r.out.Bytes[:0]
	status := r.Drain(&r.out)
	if status == push.NeedsFetch {
		testkit.Must(0, r.Fetch(&r.out))
	}
	const longestFrame = 250
	if len(r.out.Bytes) > r.out.Limit+longestFrame {
		t.Fatalf("got %d bytes for a limit of %d", len(r.out.Bytes), r.out.Limit)
	}
	next := func() uint64 {
		return r.at + 1 + uint64(slices.IndexFunc(history[r.at:], func(m message.Message) bool {
			return r.Patterns().Match(m.Subject) && !message.Expired(m.ExpiresAt, time.Now().UnixMilli())
		}))
	}
	for line := range strings.Lines(string(r.out.Bytes)) {
		text, framed := strings.CutPrefix(line, string(r.framing))
		if !framed || !strings.Contains(text, fmt.Sprintf(`"id":%d`, r.frames.id)) {
			t.Fatalf("subscription %d with the framing %q got %s", r.frames.id, r.framing, line)
		}
		if f := testkit.Must(testkit.ParseFrame([]byte(text))); f.Op == "message" && f.Seq != 0 {
			if want := next(); f.Seq != want || want == r.at {
				t.Fatalf("%v after seq %d: got %d, want %d", r.Patterns(), r.at, f.Seq, want)
			}
			r.at = f.Seq
		}
	}
	if status == push.Idle && next() != r.at {
		t.Fatalf("%v is idle at seq %d, without %d", r.Patterns(), r.at, next())
	}
	return status
}

func TestReadersThatShareFramesEachGetTheirOwn(t *testing.T) {
	for _, seed := range testkit.Seeds(4) {
		t.Logf("repeat with SEED=%d", seed)
		synctest.Test(t, func(t *testing.T) { shareAtRandom(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func shareAtRandom(t *testing.T, random *rand.Rand) {
	cfg := config.Default()
	cfg.Limits.TailBytes = []config.Bytes{16 * config.KiB, config.MiB}[random.IntN(2)]
	n := newNode(cfg)
	defer n.store.Close()

	names := []subject.Subject{"/a/1", "/a/2", "/b/1", "/c"}
	sets := []subject.Set{{"/a/1"}, {"/a/2", "/b/1"}, {"/a/*"}, {"/c"}}
	var history []message.Message
	var readers []*sharer
	for range 600 {
		switch now := time.Now().UnixMilli(); random.IntN(8) {
		case 0:
			e := entry.Publish{Time: now}
			for range 1 + random.IntN(12) {
				m := message.Message{Subject: names[random.IntN(len(names))], Data: []byte("1"), Deleted: random.IntN(20) == 0}
				m.Retained = m.Subject != "/c" || random.IntN(4) > 0
				if random.IntN(30) == 0 {
					m.ExpiresAt = now + 1 + random.Int64N(200)
				}
				e.Items = append(e.Items, entry.Item{Message: m, Guaranteed: random.IntN(5) > 0})
				if e.Items[len(e.Items)-1].Guaranteed {
					history = append(history, m)
				}
			}
			n.apply(e)
		case 1, 2:
			from := n.head()
			from.Seq = uint64(random.IntN(len(history)+1)) / 128 * 128
			r := &sharer{at: from.Seq, out: push.Buffer{Limit: 1 << (9 + 4*random.IntN(2))}, framing: []lines{"<", ">"}[random.IntN(2)]}
			r.out.Encoder = wire.JSON(r.framing)
			want := push.Subscribe{Patterns: sets[random.IntN(len(sets))], Cursor: &from, NoSnapshots: true}
			r.Subscription = testkit.Must(n.Subscribe(1+random.Int64N(2), want, noWaker{}, &r.out))
			readers = append(readers, r)
			if len(readers) > 40 {
				readers[0].Close()
				readers = readers[1:]
			}
		case 3:
			for _, r := range readers {
				for r.step(t, history) != push.Idle && random.IntN(20) > 0 {
					continue
				}
			}
		default:
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func TestReturningToANamedSubjectNeedsNoDiskHoweverBusyTheOthers(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	cursor := n.head()
	retained := entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: "/a", Data: []byte("1"), Retained: true}, Guaranteed: true}}}
	n.apply(retained)
	publish(n, slices.Repeat([]subject.Subject{"/other"}, 20_000)...)

	r := subscribe(n, push.Subscribe{Patterns: subject.Set{"/a"}, Cursor: &cursor})
	if status := r.Drain(&r.out); status != push.Ready {
		t.Errorf("Drain says %d", status)
	}
	testkit.WantOutline(t, r.drainAll(), "subscribed", "recovered /a 1", "synced full")
}

func TestKeptPageDoesNotOutliveATrim(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	want := push.Subscribe{Patterns: subject.Set{"/a"}, Cursor: new(n.head())}
	publish(n, "/a", "/a")
	for range 2 {
		testkit.WantOutline(t, subscribe(n, want).drainAll(), "subscribed", "recovered /a 1", "recovered /a 1", "synced full")
	}
	if len(n.replays.kept) != 1 {
		t.Errorf("%d pages are kept, want 1", len(n.replays.kept))
	}
	n.apply(entry.Trim{Through: 1})
	testkit.WantOutline(t, subscribe(n, want).drainAll(), "subscribed", "resync history_trimmed", "synced full")
}
