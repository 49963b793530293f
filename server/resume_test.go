package server

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// lastCursor returns what a client keeps from these frames.
func lastCursor(frames []testkit.Frame) (cursor string) {
	for _, f := range frames {
		if f.Cursor != "" {
			cursor = f.Cursor
		}
	}
	return cursor
}

// visit subscribes on a new connection, reads the catch-up and leaves.
func (n *node) visit(pattern string, options obj) []testkit.Frame {
	n.t.Helper()
	s := n.Dial()
	defer s.Cut()
	return s.Subscribe(pattern, options)
}

func (n *node) head() string {
	n.t.Helper()
	return n.Get("/v1/snapshot/nothing").Cursor
}

// publishCount publishes the numbers from one to another, each padded to about size bytes.
func (n *node) publishCount(from, through, size int, subject func(int) string) {
	n.t.Helper()
	var batch []obj
	for i := from; i <= through; i++ {
		batch = append(batch, obj{"subject": subject(i), "data": fmt.Sprintf("%0*d", size, i)})
		if i == through || len(batch)*(size+100) > 1<<20 {
			n.Batch(batch...)
			batch = nil
		}
	}
}

func always(subject string) func(int) string { return func(int) string { return subject } }

// number undoes the padding of publishCount.
func number(t *testing.T, f testkit.Frame) int {
	t.Helper()
	i, err := strconv.Atoi(strings.Trim(string(f.Data), `"`))
	if err != nil {
		t.Fatalf("not a counted message: %s", f)
	}
	return i
}

// fromMemoryAndDisk runs a test twice: with a tail that holds everything, and with one that holds nothing.
func fromMemoryAndDisk(t *testing.T, test func(t *testing.T, tail func(*config.Config))) {
	t.Run("memory", func(t *testing.T) { test(t, withTail(64*config.MiB)) })
	t.Run("disk", func(t *testing.T) { test(t, withTail(1)) })
}

func TestReturningSubscriberGetsWhatItMissedThenTheOtherSnapshots(t *testing.T) {
	fromMemoryAndDisk(t, func(t *testing.T, tail func(*config.Config)) {
		n := startNode(t, tail)
		n.Publish("/a/old", 0)
		n.Publish("/a/gone", 0)
		cursor := lastCursor(n.visit("/a/*", nil))

		n.Publish("/a/x", 1)
		n.Publish("/b", 0)
		n.Batch(obj{"subject": "/a/fast", "data": 1, "qos": "standard"}, obj{"subject": "/a/fast", "data": 2, "qos": "standard"})
		n.Publish("/a/x", 2)
		n.Delete("/a/gone")
		n.Batch(obj{"subject": "/a/old", "data": 3, "retained": false})

		frames := n.visit("/a/*", obj{"cursor": cursor})
		testkit.WantOutline(t, frames, "subscribed",
			"recovered /a/x 1", "recovered /a/x 2", "recovered /a/gone deleted", "recovered /a/old 3",
			"snapshot /a/fast 2", "snapshot /a/old 0", "synced full")
		if frames[0].Cursor != cursor || frames[5].Cursor != "" || frames[6].Cursor != "" {
			t.Errorf("subscribed must repeat the cursor and snapshots must have none: %v", frames)
		}
		testkit.WantOutline(t, n.visit("/a/*", obj{"cursor": lastCursor(frames), "snapshot": "none"}), "subscribed", "synced")
	})
}

func TestResumeOnASubjectThatWasEmpty(t *testing.T) {
	n := startNode(t)
	cursor := lastCursor(n.visit("/a", nil))
	n.publishCount(1, 3, 1, always("/a"))
	n.restart()
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}),
		"subscribed", `recovered /a "1"`, `recovered /a "2"`, `recovered /a "3"`, "synced full")
}

func TestCutsInMidReplayLoseAndRepeatNothing(t *testing.T) {
	fromMemoryAndDisk(t, func(t *testing.T, tail func(*config.Config)) {
		const total = 3000
		n := startNode(t, tail)
		cursor := n.head()
		n.publishCount(1, total, 200, func(i int) string { return fmt.Sprint("/a/", i%7) })

		for next, take := 1, 0; next <= total; take = take*3 + 1 { // the first cut comes right after subscribed
			s := n.Dial()
			s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a/**", "cursor": cursor})
			cursor = s.Expect("subscribed").Cursor
			for range min(take, total+1-next) {
				f := s.Expect("message")
				if number(t, f) != next || f.Type != "recovered" {
					t.Fatalf("got %s, want number %d", f, next)
				}
				cursor = f.Cursor
				next++
			}
			s.Cut()
		}
		if frames := n.visit("/a/**", obj{"cursor": cursor}); len(frames) != 2+7 || frames[1].Type != "snapshot" {
			t.Errorf("after the whole replay, want only the seven snapshots, got %q", testkit.Outline(frames...))
		}
	})
}

func TestFirstUpdateIsAlwaysTheSnapshotPlusOne(t *testing.T) {
	for _, qos := range []string{"guaranteed", "standard"} {
		t.Run(qos, func(t *testing.T) {
			n := startNode(t)
			n.Publish("/count", 0)
			done := make(chan struct{})
			var counting sync.WaitGroup
			defer counting.Wait()
			defer close(done)
			counting.Go(func() {
				for i := 1; ; i++ {
					select {
					case <-done:
						return
					default:
					}
					if answer, err := n.Try(http.MethodPost, "/v1/publish/count?qos="+qos, i); err != nil || answer.Status != http.StatusOK {
						t.Errorf("publish: %v %s", err, answer.Frame)
						return
					}
				}
			})

			s := n.Dial()
			for range 1000 {
				snapshot, update := s.Subscribe("/count", nil)[1], s.Expect("message")
				if snapshot.Type != "snapshot" || update.Type != "update" || number(t, update) != number(t, snapshot)+1 {
					t.Fatalf("%s was followed by %s", snapshot, update)
				}
				s.Send(obj{"op": "unsubscribe", "id": 1})
				s.Until("unsubscribed")
			}
		})
	}
}

func TestResyncComesExactlyWhenANeededMessageIsGone(t *testing.T) {
	fromMemoryAndDisk(t, func(t *testing.T, tail func(*config.Config)) {
		n := startNode(t, tail, withRules(config.Rule{Match: "/s/few", MaxMessages: 5}))
		n.publishCount(1, 9, 1, always("/s/few"))
		cursor := n.head()
		n.Publish("/s/other", 1)
		n.publishCount(1, 5, 1, always("/s/few"))
		if frames := n.visit("/s/*", obj{"cursor": cursor}); len(frames) != 2+6 || frames[1].Type != "recovered" {
			t.Fatalf("five missed of five kept: %q", testkit.Outline(frames...))
		}

		n.Publish("/s/few", 6)
		for range 2 {
			testkit.WantOutline(t, n.visit("/s/few", obj{"cursor": cursor}), "subscribed", "resync history_trimmed", "snapshot /s/few 6", "synced full")
			testkit.WantOutline(t, n.visit("/s/*", obj{"cursor": cursor}),
				"subscribed", "resync history_trimmed", "snapshot /s/few 6", "snapshot /s/other 1", "synced full")
			testkit.WantOutline(t, n.visit("/*/other", obj{"cursor": cursor}), "subscribed", "recovered /s/other 1", "synced full")
			if answer := n.Do(http.MethodGet, "/v1/history/s/few?cursor="+cursor, nil); answer.Status != http.StatusGone {
				t.Errorf("history answered %d, want 410", answer.Status)
			}
			n.restart()
		}
	})
}

func TestTrimInMidReplayGivesResync(t *testing.T) {
	const total = 2000
	n := startNode(t, withTail(config.MiB), withRules(config.Rule{Match: "/a", MaxMessages: total}))
	cursor := n.head()
	n.publishCount(1, total, 2000, always("/a"))

	s := n.Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a", "cursor": cursor})
	s.Expect("subscribed")
	s.Expect("message")
	n.publishCount(total+1, 2*total, 1, always("/a"))

	frames := s.Until("resync")
	for i, f := range frames[:len(frames)-1] {
		if number(t, f) != i+2 {
			t.Fatalf("before the resync, got %s, want number %d", f, i+2)
		}
	}
	if f := s.Expect("message"); f.Type != "snapshot" || number(t, f) != total {
		t.Errorf("got %s, want the snapshot as of the head", f)
	}
}

func TestLastPassesOverOlderHolesEvenAcrossACut(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/s/few", MaxMessages: 1}))
	for i := 1; i <= 3; i++ {
		n.Publish("/s/all", i)
		n.Publish("/s/few", i)
	}
	frames := n.visit("/s/*", obj{"last": 3})
	testkit.WantOutline(t, frames, "subscribed", "historical /s/all 2", "historical /s/all 3", "historical /s/few 3", "synced full")

	n.restart()
	testkit.WantOutline(t, n.visit("/s/*", obj{"cursor": frames[1].Cursor, "last": 100}),
		"subscribed", "recovered /s/all 3", "recovered /s/few 3", "synced full")
	n.Publish("/s/few", 4)
	if f := n.visit("/s/*", obj{"cursor": frames[1].Cursor})[1]; f.Reason != "history_trimmed" {
		t.Errorf("got %s, want a resync for the message trimmed since", f)
	}
}

func TestSubjectThatExpiredDuringABreakIsGone(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/s/brief", SnapshotTTL: 50 * time.Millisecond}))
	n.Publish("/s/lasting", 1)
	cursor := n.head()
	n.Publish("/s/brief", 1)
	testkit.Eventually(t, "the snapshot expires", func() bool { return len(n.Snapshots("/s/brief")) == 0 })

	testkit.WantOutline(t, n.visit("/s/*", obj{"cursor": cursor}),
		"subscribed", "recovered /s/brief 1", "recovered /s/brief deleted", "snapshot /s/lasting 1", "synced full")
}

func TestCursorsFromElsewhereGiveResync(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	epoch, _, _ := strings.Cut(n.head(), "-")
	other := startNode(t)
	other.Publish("/a", 1)

	for name, cursor := range map[string]string{
		"malformed":        "not a cursor",
		"half":             epoch,
		"negative":         epoch + "--1",
		"future":           epoch + "-2",
		"future trims":     epoch + "-1-1",
		"another server's": other.head(),
	} {
		t.Run(name, func(t *testing.T) {
			frames := n.visit("/a", obj{"cursor": cursor})
			testkit.WantOutline(t, frames, "subscribed", "resync unknown_cursor", "snapshot /a 1", "synced full")
			if frames[0].Cursor == n.head() {
				t.Error("subscribed carried the head, so a cut before resync would hide the gap")
			}
			if answer := n.Do(http.MethodGet, "/v1/history/a?cursor="+url.QueryEscape(cursor), nil); answer.Status != http.StatusGone {
				t.Errorf("history answered %d, want 410", answer.Status)
			}
		})
	}
}

func TestWipedDirectoryGivesResync(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	cursor := n.head()
	n.config.DataDir = t.TempDir()
	n.restart()
	n.publishCount(1, 3, 1, always("/a"))
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "resync unknown_cursor", `snapshot /a "3"`, "synced full")
}

func TestRestoredCopyResyncsOnlyThoseWhoStoodPastIt(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	within, backup := n.head(), t.TempDir()
	if err := os.CopyFS(backup, os.DirFS(n.config.DataDir)); err != nil {
		t.Fatal(err)
	}
	n.Publish("/a", "lost")
	past := n.head()

	n.config.DataDir = backup
	n.restart()
	n.Publish("/a", 2)
	n.Publish("/a", 3)
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": past}), "subscribed", "resync unknown_cursor", "snapshot /a 3", "synced full")
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": within}), "subscribed", "recovered /a 2", "recovered /a 3", "synced full")
}

func TestStandardDeliveryGivesOnlySnapshots(t *testing.T) {
	n := startNode(t)
	guaranteed := n.head()
	n.config.Delivery = message.Standard
	n.restart()

	cursor := lastCursor(n.visit("/a", nil))
	for i := range 3 {
		if r := n.Batch(obj{"subject": "/a", "data": i, "qos": "guaranteed"})[0]; r.QoS != "standard" || r.Seq != 0 {
			t.Fatalf("result %+v, want standard", r)
		}
	}
	n.restart()
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "resync no_history", "snapshot /a 2", "synced full")
	testkit.WantOutline(t, n.visit("/a", obj{"last": 5}), "subscribed", "snapshot /a 2", "synced full")

	// The head has not moved, yet the client from before has missed messages.
	n.config.Delivery = message.Guaranteed
	n.restart()
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": guaranteed}), "subscribed", "resync unknown_cursor", "snapshot /a 2", "synced full")
}

func TestProgressKeepsAQuietCursorAboveTheFloor(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Heartbeat, c.History.MaxAge = 500*time.Millisecond, time.Millisecond })
	s := n.Dial()
	stale := lastCursor(s.Subscribe("/quiet", nil))
	n.publishCount(1, 100, 100, always("/busy"))
	fresh := s.Expect("progress").Cursor
	testkit.Eventually(t, "history is trimmed", func() bool { return len(n.History("/busy")) < 100 })

	testkit.WantOutline(t, n.visit("/quiet", obj{"cursor": fresh}), "subscribed", "synced full")
	testkit.WantOutline(t, n.visit("/quiet", obj{"cursor": stale}), "subscribed", "resync history_trimmed", "synced full")
}

func TestLastDoesNotReachBackPastATimeWithoutHistory(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	n.config.Delivery = message.Standard
	n.restart()
	n.Delete("/a")
	n.config.Delivery = message.Guaranteed
	n.restart()
	testkit.WantOutline(t, n.visit("/a", obj{"last": 5}), "subscribed", "synced full")
}
