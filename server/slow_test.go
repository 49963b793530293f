package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// throttled returns the node's API at the far end of a slow link.
func (n *node) throttled(bytesPerSecond int64) testkit.API {
	relay := testkit.NewRelay(n.t, n.server.Addr().String())
	relay.Throttle(bytesPerSecond)
	return testkit.API{T: n.t, URL: "http://" + relay.Addr(), Token: n.Token}
}

func numbered(i int) string { return fmt.Sprintf("/s/%05d", i) }

func TestAllSnapshotsArriveAsOfOneMomentOverASlowLink(t *testing.T) {
	const total = 20_000
	n := startNode(t)
	n.publishCount(1, total, 20, numbered)

	s := n.throttled(4 << 20).Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/s/*"})
	s.Expect("subscribed")
	// These change what the catch-up has yet to reach.
	n.Publish(numbered(total), 0)
	n.Delete(numbered(total - 1))
	n.Publish(numbered(total+1), 0)

	frames := s.Until("synced")
	if len(frames) != total+1 {
		t.Fatalf("got %d frames before synced, want %d", len(frames)-1, total)
	}
	for i, f := range frames[:total] {
		if f.Type != "snapshot" || f.Subject != numbered(i+1) || number(t, f) != i+1 {
			t.Fatalf("snapshot %d is %s", i+1, f)
		}
	}
	testkit.WantOutline(t, []testkit.Frame{s.Next(), s.Next(), s.Next()}, "update /s/20000 0", "update /s/19999 deleted", "update /s/20001 0")
}

// The link takes several heartbeats for each message, and the pongs are stuck behind them.
func TestBacklogOfLargestMessagesIsReadSlowlyOnOneConnection(t *testing.T) {
	const total = 6
	n := startNode(t, withTail(config.MiB), func(c *config.Config) { c.Heartbeat = 400 * time.Millisecond })
	cursor := n.head()
	n.publishCount(1, total, int(n.config.Limits.MessageBytes)-450, always("/big"))

	s := n.throttled(1 << 20).Dial()
	frames := s.Subscribe("/big", obj{"cursor": cursor})
	if len(frames) != total+2 {
		t.Fatalf("got %d frames", len(frames))
	}
	for i, f := range frames[1 : total+1] {
		if number(t, f) != i+1 || len(f.Raw) > int(n.config.Limits.MessageBytes) {
			t.Fatalf("message %d has number %d and %d bytes", i+1, number(t, f), len(f.Raw))
		}
	}
}

func TestStuckSubscriberCostsLittleAndLosesNothing(t *testing.T) {
	const total, size = 400, 250_000 // 100 MB
	n := startNode(t, withTail(4*config.MiB), func(c *config.Config) { c.Heartbeat = time.Hour })
	stuck, healthy := n.Dial(), n.Dial()
	stuck.Subscribe("/a", nil)
	healthy.Subscribe("/a", nil)

	body := strings.Repeat("x", size)
	for i := uint64(1); i <= total; i++ {
		n.OK("POST", "/v1/publish/a", body, "Content-Type", "text/plain")
		if f := healthy.Next(); f.Type != "update" || f.Seq != i {
			t.Fatalf("the healthy subscriber got %s, want update %d", f, i)
		}
	}
	whileStuck := testkit.LiveHeap()

	behind := 0
	for seq := uint64(1); seq <= total; {
		switch f := stuck.Next(); {
		case f.Op == "behind":
			behind++
		case f.Seq != seq || len(f.Data) != size+2:
			t.Fatalf("got %s, want seq %d", f, seq)
		default:
			seq++
		}
	}
	stuck.Expect("synced")
	if behind != 1 {
		t.Errorf("told behind %d times, want once", behind)
	}
	// The store's own memory is in both figures; Pebble's block cache only grows.
	if held := whileStuck - testkit.LiveHeap(); held > 20<<20 {
		t.Errorf("the stuck subscriber held %d MiB", held>>20)
	}
}

// flood leaves behind any subscriber of /s/* that is not reading.
func (n *node) flood() {
	n.t.Helper()
	for i := range 40 {
		n.Batch(obj{"subject": "/s/flood", "qos": "standard", "data": fmt.Sprintf("%050000d", i+1)})
	}
}

// lastCatchUp returns the one that brings the last value. On a busy machine, the flood
// can leave the reader behind before its socket is full, too.
func lastCatchUp(s *testkit.Socket) []testkit.Frame {
	for {
		s.Until("behind")
		if frames := s.Until("synced"); slices.ContainsFunc(frames, func(f testkit.Frame) bool { return string(f.Data) == `"last"` }) {
			return frames
		}
	}
}

func TestReaderThatFellBehindGetsOnlyWhatChanged(t *testing.T) {
	n := startNode(t, withTail(64*config.KiB))
	n.Publish("/s/unchanged", 0)
	n.Publish("/s/gone", 0)
	s := n.Dial()
	s.Subscribe("/s/*", nil)

	n.flood()
	n.Publish("/s/event", 1)
	n.Delete("/s/gone")
	n.Batch(obj{"subject": "/s/flood", "qos": "standard", "data": "last"})

	testkit.WantOutline(t, lastCatchUp(s), "recovered /s/event 1", "recovered /s/gone deleted", `snapshot /s/flood "last"`, "synced")
	n.Publish("/s/event", 2)
	testkit.WantOutline(t, []testkit.Frame{s.Next()}, "update /s/event 2")
}

func TestReaderThatFellBehindWithoutHistoryLearnsWhatWasDeleted(t *testing.T) {
	n := startNode(t, withTail(64*config.KiB), func(c *config.Config) { c.Delivery = message.Standard })
	n.Publish("/s/unchanged", 0)
	n.Publish("/s/gone", 0)
	s := n.Dial()
	s.Subscribe("/s/*", nil)

	n.flood()
	n.Delete("/s/gone")
	n.flood()
	n.Publish("/s/flood", "last")

	testkit.WantOutline(t, lastCatchUp(s), `snapshot /s/flood "last"`, "snapshot /s/gone deleted", "synced")
}

func TestBusySubscriptionDoesNotStarveAnotherOnItsConnection(t *testing.T) {
	const total = 5000
	n := startNode(t)
	cursor := n.head()
	n.publishCount(1, total, 1000, always("/backlog"))
	s := n.Dial()
	s.Subscribe("/urgent", obj{"id": 2})
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/backlog", "cursor": cursor})
	s.Expect("subscribed")

	n.Publish("/urgent", 1)
	for before := 0; s.Next().ID != 2; before++ {
		if before > total/2 {
			t.Fatal("the update waited for the other subscription's backlog")
		}
	}
}

func TestConflationSendsLittleAndEndsOnTheLatest(t *testing.T) {
	const period, total = 100 * time.Millisecond, 600
	n := startNode(t)
	cursor := n.head()
	n.Publish("/s/0", 0)
	start := time.Now()
	s := n.Dial()
	frames := s.Subscribe("/s/*", obj{"conflate_ms": period.Milliseconds(), "cursor": cursor})
	testkit.WantOutline(t, frames, "subscribed", "snapshot /s/0 0", "synced full")

	for i := 1; i <= total; i++ {
		n.Publish(fmt.Sprint("/s/", i%3), i)
	}
	view, counts := map[string]int{}, map[string]int{"/s/0": 1}
	for !maps.Equal(view, map[string]int{"/s/0": total, "/s/1": total - 2, "/s/2": total - 1}) {
		f := s.Expect("message")
		if number(t, f) <= view[f.Subject] {
			t.Fatalf("%s came after %d", f, view[f.Subject])
		}
		view[f.Subject], frames = number(t, f), append(frames, f)
		counts[f.Subject]++
	}

	for subject, count := range counts {
		if most := int(time.Since(start)/period) + 1; count > most {
			t.Errorf("%s was sent %d times, want at most %d", subject, count, most)
		}
	}
	if cursor := lastCursor(frames); cursor != "" {
		t.Errorf("a conflated subscription was sent the cursor %q", cursor)
	}
}

func TestConflationOutlastsTheTail(t *testing.T) {
	n := startNode(t, withTail(1))
	n.Publish("/s/gone", 0)
	s := n.Dial()
	s.Subscribe("/s/*", obj{"conflate_ms": 50})
	n.Batch(obj{"subject": "/s/a", "data": 1}, obj{"subject": "/s/a", "data": 2})
	testkit.WantOutline(t, s.Until("synced"), "behind", "snapshot /s/a 2", "synced")
	n.Delete("/s/gone")
	testkit.WantOutline(t, s.Until("synced"), "behind", "snapshot /s/gone deleted", "synced")
}

func TestConflationNeverHidesAChangeOfTheSnapshot(t *testing.T) {
	n := startNode(t)
	s := n.Dial()
	s.Subscribe("/a", obj{"conflate_ms": 1})
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2, "retained": false}, obj{"subject": "/a", "data": 3, "retained": false})
	testkit.WantOutline(t, []testkit.Frame{s.Next(), s.Next()}, "update /a 1", "update /a 3")
}

func TestClientThatSendsWithoutReadingIsNoLongerRead(t *testing.T) {
	s := startNode(t).Dial()
	// Each of these is answered with an error of about its own size.
	request := []byte(`{"op":"subscribe","id":1,"subject":"/a","` + strings.Repeat("x", 100) + `":1}`)
	for sent := 0; ; sent += len(request) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		err := s.Write(ctx, websocket.MessageText, request)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return
		}
		if err != nil || sent > 64<<20 {
			t.Fatalf("the server took %d bytes of requests without being able to answer: %v", sent, err)
		}
	}
}
