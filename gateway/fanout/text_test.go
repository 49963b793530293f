package fanout

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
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
)

func piece(name subject.Subject, text string) entry.Item {
	m := message.Message{Subject: name, Data: testkit.Must(json.Marshal(text)), Retained: true, Append: true}
	return entry.Item{Message: m, Guaranteed: true, MaxText: 1 << 20}
}

// A textReader keeps the texts as a client would.
type textReader struct {
	*reader
	want push.Subscribe
	raw  map[string]string
	live bool
}

// step takes about one frame. While the reader is live, each text that it has must be one that was published.
func (r *textReader) step(t *testing.T, published map[string]bool) push.Status {
	status := r.Drain(&r.out)
	if status == push.NeedsFetch {
		testkit.Must(0, r.Fetch(&r.out))
	}
	for line := range strings.Lines(string(r.out.Bytes)) {
		f := testkit.Must(testkit.ParseFrame([]byte(line)))
		switch before := r.raw[f.Subject]; {
		case f.Op != "message":
			r.live = f.Op == "synced" || r.live && f.Op != "behind"
			continue
		case f.Append && (r.want.Conflate != 0 || f.Type == "snapshot"):
			t.Fatalf("%+v got a piece: %s", r.want, f)
		case f.Append && before != "":
			r.raw[f.Subject] = before[:len(before)-1] + string(f.Data[1:])
		case f.Patch != nil:
			r.raw[f.Subject] = string(testkit.ApplyPatch([]byte(before), f.Patch))
		default:
			r.raw[f.Subject] = string(f.Data)
		}
		if r.live && !f.Deleted && !published[r.raw[f.Subject]] {
			t.Fatalf("after %s, %+v has %s", f, r.want, r.raw[f.Subject])
		}
	}
	r.out.Bytes = r.out.Bytes[:0]
	return status
}

func TestEveryKindOfReaderEndsWithTheWholeText(t *testing.T) {
	for _, seed := range testkit.Seeds(6) {
		synctest.Test(t, func(t *testing.T) {
			t.Logf("repeat with SEED=%d", seed)
			rng, cfg := rand.New(rand.NewPCG(seed, 0)), config.Default()
			cfg.Limits.TailBytes = 8 * config.KiB << (seed % 3 * 3)
			n := newNode(cfg)
			defer n.store.Close()

			texts, published := map[subject.Subject]string{}, map[string]bool{}
			var readers []*textReader
			for i := range 600 {
				name, text := subject.Subject(fmt.Sprint("/t/", rng.IntN(2))), fmt.Sprint(i, []string{"", "é\n", `" and so on `}[rng.IntN(3)])
				it := piece(name, text)
				it.Guaranteed = rng.IntN(5) > 0
				if rng.IntN(60) == 0 {
					it.Message.Append, texts[name] = false, ""
				}
				texts[name] += text
				published[string(testkit.Must(json.Marshal(texts[name])))] = true
				n.apply(entry.Publish{Time: time.Now().UnixMilli(), Items: []entry.Item{it}})

				if i%40 == 0 {
					want := []push.Subscribe{{}, {Last: 3}, {Delta: true}, {Conflate: time.Millisecond}, {Conflate: time.Millisecond, Delta: true}}[i/40%5]
					want.Patterns = []subject.Set{{"/t/*"}, {"/t/0", "/t/1"}}[rng.IntN(2)]
					readers = append(readers, &textReader{reader: subscribe(n, want), want: want, raw: map[string]string{}})
				}
				for _, r := range readers {
					r.out.Limit = 1 + rng.IntN(2)*500
					for range rng.IntN(3) * (i / 50 % 2) {
						r.step(t, published)
					}
				}
				time.Sleep(time.Millisecond)
			}

			for _, r := range readers {
				for range 3 {
					for r.step(t, published) != push.Idle {
						continue
					}
					time.Sleep(time.Second)
				}
				for name, text := range texts {
					if got := r.raw[string(name)]; got != string(testkit.Must(json.Marshal(text))) {
						t.Errorf("%+v has %s for %s, want %q", r.want, got, name, text)
					}
				}
				r.Close()
			}
		})
	}
}

func TestReadersThatShareFramesGetPieces(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	want := push.Subscribe{Patterns: subject.Set{"/t"}}
	readers := []*reader{subscribe(n, want), subscribe(n, want)}
	for _, r := range readers {
		r.drainAll()
	}
	n.apply(entry.Publish{Time: 1, Items: []entry.Item{piece("/t", "a"), piece("/t", "b")}})
	for _, r := range readers {
		testkit.WantOutline(t, r.drainAll(), `update /t "a"`, `update /t "b"`)
	}
}

func TestReaderThatWasToldOfATextsExpiryGetsItWholeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(config.Default())
		defer n.store.Close()
		r := subscribe(n, push.Subscribe{Patterns: subject.Set{"/t"}})
		r.drainAll()
		brief := piece("/t", "a")
		brief.Message.ExpiresAt = time.Now().UnixMilli() + 5
		n.apply(entry.Publish{Time: time.Now().UnixMilli(), Items: []entry.Item{brief, piece("/t", "b")}})
		time.Sleep(time.Second)

		got := r.drainAll()
		testkit.WantOutline(t, got, "snapshot /t deleted", `update /t "ab"`)
		if got[1].Append || got[1].Cursor == "" {
			t.Errorf("got %s", got[1])
		}
	})
}

// A node that applies an entry late may have let go of a text that had not expired when the entry was made.
func TestTextThatTheNodeHasReleasedStillGrows(t *testing.T) {
	n := newNode(config.Config{})
	defer n.store.Close()
	long := strings.Repeat("x", 2000)
	items := []entry.Item{piece("/t", long), piece("/t", "a")}
	items[0].Guaranteed, items[1].Guaranteed, items[1].Message.ExpiresAt = false, false, 10
	n.apply(entry.Publish{Time: 1, Items: items})
	n.ReleaseSnapshots([]subject.Subject{"/t"}, 10)
	if !n.Snapshot("/t").IsStub() {
		t.Fatal("the text is still in memory")
	}

	n.apply(entry.Publish{Time: 9, Items: []entry.Item{piece("/t", "b")}})
	if got, _ := n.Snapshot("/t").Data(); string(got) != `"`+long+`ab"` {
		t.Errorf("got %s", got)
	}
}

func TestPiecesCostMemoryInProportion(t *testing.T) {
	allocated := func(pieces int) uint64 {
		n := newNode(config.Default())
		defer n.store.Close()
		each := subscribe(n, push.Subscribe{Patterns: subject.Set{"/t"}})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range pieces {
			n.apply(entry.Publish{Time: 1, Items: []entry.Item{piece("/t", strings.Repeat("word ", 20))}})
			each.Drain(&each.out)
			each.out.Bytes = each.out.Bytes[:0]
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(300), allocated(3000); many > 15*few {
		t.Errorf("ten times the pieces took %d bytes in place of %d", many, few)
	}
}
