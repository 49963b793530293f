package fanout

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func publishStandard(n *node, name subject.Subject, data int) {
	n.apply(entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: name, Data: fmt.Append(nil, data), Retained: true}}}})
}

func TestFloodPushesNoQuietSubjectOutOfTheTail(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.TailBytes = 64 * config.KiB
	n := newNode(cfg)
	defer n.store.Close()
	quiet := subscribe(n, push.Subscribe{Patterns: subject.Set{"/quiet"}, Payer: fair.Payer{Kind: fair.User, Name: "quiet"}})
	stuck := subscribe(n, push.Subscribe{Patterns: subject.Set{"/flood"}, Payer: fair.Payer{Kind: fair.User, Name: "greedy"}})
	quiet.drainAll()
	stuck.drainAll()

	for i := range 10 {
		publishStandard(n, "/quiet", i)
		for j := range 1000 {
			publishStandard(n, "/flood", j)
		}
	}
	if held := n.tail.bytes + n.tail.spared.Total(); held > int64(cfg.Limits.TailBytes) {
		t.Errorf("the tail holds %d bytes", held)
	}
	if got := testkit.Outline(quiet.drainAll()...); len(got) != 10 || got[0] != "update /quiet 0" || got[9] != "update /quiet 9" {
		t.Errorf("the quiet subject's reader got %q", got)
	}
	testkit.WantOutline(t, stuck.drainAll(), "behind", "snapshot /flood 999", "synced")
}

func TestCatchUpThatOutlastsTheTailNeverGoesBackToAnOlderValue(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.TailBytes = 64 * config.KiB
	n := newNode(cfg)
	defer n.store.Close()
	publishStandard(n, "/quiet", 0)
	r := subscribe(n, push.Subscribe{Patterns: subject.Set{"/quiet"}})
	publishStandard(n, "/quiet", 1)
	publishStandard(n, "/quiet", 2)
	for j := range 1000 {
		publishStandard(n, "/flood", j)
	}
	if got := testkit.Outline(r.drainAll()...); !slices.Contains(got, "snapshot /quiet 2") || slices.Contains(got, "update /quiet 1") {
		t.Errorf("got %q", got)
	}
}

func TestSearchThatFindsLittleIsLeftToFetch(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	cursor := n.head()
	e := entry.Publish{Time: 1}
	for i := range 5000 {
		m := message.Message{Subject: subject.Subject(fmt.Sprintf("/d/%d/%d", i, i/4999)), Data: []byte("1"), Retained: true}
		e.Items = append(e.Items, entry.Item{Message: m, Guaranteed: true})
	}
	n.apply(e)

	for _, from := range []*message.Cursor{nil, &cursor} {
		r := subscribe(n, push.Subscribe{Patterns: subject.Set{"/d/*/1"}, Cursor: from})
		r.Drain(&r.out) // which may try a little
		if r.Drain(&r.out) != push.NeedsFetch {
			t.Errorf("with the cursor %v, the search goes on in Drain", from)
		}
		if frames := r.drainAll(); len(frames) != 3 || frames[1].Subject != "/d/4999/1" {
			t.Errorf("got %q", testkit.Outline(frames...))
		}
		r.Close()
	}
}

func TestBatchForVeryManyFeedsCostsNoMoreThanTheTailHoldsAndLosesNothing(t *testing.T) {
	const feeds, messages = 500, 2000 // a million links, or 40 MB
	cfg := config.Default()
	cfg.Limits.TailBytes = config.MiB
	n := newNode(cfg)
	defer n.store.Close()
	var readers []*reader
	for i := range feeds {
		readers = append(readers, subscribe(n, push.Subscribe{Patterns: subject.NewSet("/a", subject.Pattern(fmt.Sprint("/b/", i)))}))
		readers[i].drainAll()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	publish(n, slices.Repeat([]subject.Subject{"/a"}, messages)...)
	runtime.ReadMemStats(&after)
	if made := after.TotalAlloc - before.TotalAlloc; made > 15<<20 {
		t.Errorf("the batch took %d bytes", made)
	}

	if frames := readers[0].drainAll(); len(frames) != messages+2 || frames[0].Op != "behind" || frames[messages].Seq != messages {
		t.Errorf("got %d frames, the first %s", len(frames), frames[0])
	}
	publish(n, "/a")
	testkit.WantOutline(t, readers[0].drainAll(), "update /a 1")
}

func TestLongPatternsOfOnePayerHaveFewShapes(t *testing.T) {
	n := newNode(config.Default())
	defer n.store.Close()
	try := func(user string, star int) (*Subscription, error) {
		segments := slices.Repeat([]string{"a"}, 20)
		segments[star] = "*"
		want := push.Subscribe{Patterns: subject.Set{subject.Pattern("/" + strings.Join(segments, "/"))}, Payer: fair.Payer{Kind: fair.User, Name: user}}
		return n.Subscribe(1, want, noWaker{}, &push.Buffer{Encoder: wire.JSON(lines(""))})
	}
	var open []*Subscription
	for star := range subject.MaxLongShapes {
		open = append(open, testkit.Must(try("greedy", star)))
	}
	if _, err := try("greedy", subject.MaxLongShapes); !errors.Is(err, errShapes) {
		t.Errorf("got %v", err)
	}
	for _, s := range append(open, testkit.Must(try("other", subject.MaxLongShapes))) {
		s.Close()
	}
	if len(n.feeds.shapes) != 0 {
		t.Errorf("left: %v", n.feeds.shapes)
	}
}
