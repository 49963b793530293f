//go:build unix

package processtest

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestSubscriberOfAKilledNodeResumesOnAnother(t *testing.T) {
	t.Parallel()
	for delivery, want := range map[string][]string{
		"guaranteed": {"recovered /b 2", "recovered /c 3", "recovered /b 4", "snapshot /a 1"},
		"standard":   {"resync no_history", "snapshot /a 1", "snapshot /b 4", "snapshot /c 3"},
	} {
		t.Run(delivery, func(t *testing.T) {
			x, y, z := newCluster(t, rig.Settings{"delivery": delivery}).three()
			s := x.Dial()
			frames := s.Subscribe("/**", nil)
			y.Publish("/a", 1)
			frames = append(frames, s.Next())
			testkit.WantOutline(t, frames, "subscribed", "synced full", "update /a 1")

			x.Kill()
			y.Publish("/b", 2)
			y.Publish("/c", 3)
			y.Publish("/b", 4)
			z.cursor() // without history, nothing in a subscribe says how far another node has come

			s = z.Dial()
			frames = s.Subscribe("/**", obj{"cursor": lastCursor(frames)})
			y.Publish("/a", 5)
			testkit.WantOutline(t, append(frames, s.Next()), slices.Concat([]string{"subscribed"}, want, []string{"synced full", "update /a 5"})...)
		})
	}
}

func TestWindowFollowsOtherNodesAndSettlesAfterAKill(t *testing.T) {
	c := newCluster(t)
	x, y := c.add(), c.add()
	start(x, y)
	row := func(name string, total int) obj { return obj{"subject": name, "data": obj{"total": total}} }
	deletion := func(name string) obj { return obj{"subject": name, "deleted": true} }
	watch := func(n *node) (settlesOn func(string)) {
		s, w := n.Dial(), new(testkit.Window)
		s.Send(obj{"op": "subscribe", "id": 1, "subject": "/*", "where": obj{"total": obj{"$gt": 0}}, "order_by": []string{"-total"}, "limit": 2})
		return func(want string) {
			t.Helper()
			for got := ""; got != want; { // the read fails if it never does
				got = w.Next(s.Next)
				t.Logf("%s has %s", n.Name, got)
			}
		}
	}

	onX, onY := watch(x), watch(y)
	y.Batch(row("/a", 1), row("/b", 2), row("/c", 3), row("/d", 4), row("/none", 0))
	onX("/d /c of 4")
	x.Batch(deletion("/d"), deletion("/a"), row("/a", 5))
	onX("/a /c of 3")
	onY("/a /c of 3")

	x.Kill()
	y.Batch(deletion("/a"), row("/c", 0), row("/e", 1))
	onY("/b /e of 2")
	start(x)
	watch(x)("/b /e of 2")
	wantEqual(x, y)
}

func TestFilteredSubscriberResumesOnAnotherNode(t *testing.T) {
	x, y, z := newCluster(t).three()
	open, done := testkit.JSON{"open": true}, testkit.JSON{"open": false}
	s := x.Dial()
	frames := s.Subscribe("/*", obj{"where": open})
	y.Publish("/a", done)
	y.Publish("/b", open)
	frames = append(frames, s.Next())
	testkit.WantOutline(t, frames, "subscribed", "synced full", `update /b {"open":true}`)

	s.Cut()
	y.Publish("/c", open)
	y.Delete("/b")
	y.Publish("/d", done)
	if page := z.Get(`/v1/history/*?where={"open":true}&last=2&count=true`); page.Total != 2 || page.Messages[0].Subject != "/c" {
		t.Errorf("got %s, want the message on /c and the deletion", page)
	}
	testkit.WantOutline(t, z.Dial().Subscribe("/*", obj{"where": open, "cursor": lastCursor(frames)}),
		"subscribed", `recovered /c {"open":true}`, "recovered /b deleted", "synced full")
}

func lastCursor(frames []testkit.Frame) (cursor string) {
	for _, f := range frames {
		if f.Cursor != "" {
			cursor = f.Cursor
		}
	}
	return cursor
}

func TestCursorFromANodeFurtherAheadIsServed(t *testing.T) {
	c := newCluster(t)
	ahead, behind := c.join(), c.join()
	s := behind.Dial()
	behind.Freeze()
	ahead.Publish("/a", 1)
	cursor := ahead.cursor()
	ahead.Publish("/a", 2)

	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a", "cursor": cursor})
	behind.Get("/healthz") // lets the subscribe arrive first
	behind.Heal()
	testkit.WantOutline(t, s.Until("synced"), "subscribed", "recovered /a 2", "synced full")
}

func TestCursorThatNoNodeGaveIsResynced(t *testing.T) {
	n := newCluster(t).join()
	n.Publish("/a", 1)
	for _, cursor := range []string{n.cursor() + "000", "0123456789abcdef-1"} {
		n.wantResume(cursor, "resync unknown_cursor", "snapshot /a 1")
	}
}

func TestReadsSeeWhatAnotherNodeAcknowledged(t *testing.T) {
	c := newCluster(t)
	writer, reader := c.join(), c.join()
	for i, path := range []string{"/v1/snapshot/a", "/v1/history/a?last=1"} {
		reader.Freeze()
		writer.Publish("/a", i)
		answers := reader.later(http.MethodGet, path, nil)
		writer.Publish("/other", i) // lets the read arrive first
		reader.Heal()
		if answer := <-answers; len(answer.Messages) != 1 || string(answer.Messages[0].Data) != fmt.Sprint(i) {
			t.Errorf("%s: status %d: %s", path, answer.Status, answer.Frame)
		}
	}
}
