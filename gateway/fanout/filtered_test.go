package fanout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

type filteredReader struct {
	*Filtered
	out push.Buffer
}

func subscribeWhere(n *node, where string, want push.Subscribe) *filteredReader {
	r := &filteredReader{out: push.Buffer{Encoder: wire.JSON(lines("")), Limit: 1 << 20}}
	want.Where = testkit.Must(query.ParseFilter([]byte(where)))
	r.Filtered = testkit.Must(n.SubscribeWhere(1, want, nil, noWaker{}, &r.out))
	return r
}

// fetchAll takes pages of the given size, and returns their frames.
func (r *filteredReader) fetchAll(pageBytes int) []string {
	for r.Drain(nil) == push.NeedsFetch { // with a nil buffer, since a shared writer must be given no work
		r.out.Limit = len(r.out.Bytes) + pageBytes
		testkit.Must(0, r.Fetch(&r.out))
	}
	frames := strings.Fields(string(r.out.Bytes))
	r.out.Bytes = nil
	return frames
}

func TestFilteredReaderGetsWhatPassesOfAPlainOnesFrames(t *testing.T) {
	for _, seed := range testkit.Seeds(2) {
		t.Logf("repeat with SEED=%d", seed)
		rng, cfg := rand.New(rand.NewPCG(seed, 0)), config.Default()
		cfg.Limits.TailBytes = 16 * config.KiB // so that they often fall behind
		n := newNode(cfg)
		want := push.Subscribe{Patterns: subject.Set{"/*"}}
		plain := subscribe(n, want)
		filtered := []*filteredReader{subscribeWhere(n, `{"n":0}`, want), subscribeWhere(n, `{"n":1}`, want), subscribeWhere(n, `{"n":1}`, want)}

		for range 50 {
			frames := plain.drainAll()
			for i, r := range filtered {
				var want []string
				for _, f := range frames {
					if f.Data == nil || strings.HasPrefix(string(f.Data), fmt.Sprintf(`{"n":%d`, min(i, 1))) {
						want = append(want, strings.TrimSpace(f.Raw))
					}
				}
				if got := r.fetchAll(1 + rng.IntN(4000)); !slices.Equal(got, want) {
					t.Fatalf("reader %d:\n got %s\nwant %s", i, got, want)
				}
			}
			for range rng.IntN(100) {
				m := message.Message{Subject: subject.Subject(fmt.Sprint("/", rng.IntN(10))), Retained: true, Deleted: rng.IntN(10) == 0}
				if !m.Deleted {
					m.Data = fmt.Appendf(nil, `{"n":%d,"other":%d}`, rng.IntN(3), rng.IntN(5))
				}
				n.apply(entry.Publish{Time: 1, Items: []entry.Item{{Message: m, Guaranteed: rng.IntN(4) > 0}}})
			}
		}
		if n.counters.FellBehind.Load() == 0 {
			t.Error("nobody fell behind")
		}
		testkit.Must(0, n.store.Close())
	}
}

func TestClosedFilteredReaderIsToldNoProgress(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	r := subscribeWhere(n, `{"n":1}`, push.Subscribe{Patterns: subject.Set{"/a"}})
	publish(n, "/a")
	r.fetchAll(1000)
	r.Heartbeat()
	r.Close()
	if frames := r.fetchAll(1000); len(frames) > 0 {
		t.Errorf("after the end came %s", frames)
	}
}
