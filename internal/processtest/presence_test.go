//go:build unix

package processtest

import (
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

var watchedRooms = rig.Settings{"subjects": []obj{{"match": "/rooms/*", "watchers": true}}}

// enter returns a connection that watches the room, and is one of its members.
func (n *node) enter(member string) *testkit.Socket {
	s := n.Dial()
	s.Subscribe("/rooms/1", nil)
	s.Send(obj{"op": "publish", "ref": 1, "subject": "/members/" + member, "data": 1, "ephemeral": true})
	s.Expect("published")
	return s
}

func (n *node) room() (lines []string) {
	for _, f := range append(n.Snapshots("/members/*"), n.Snapshots("/$watchers/**")...) {
		lines = append(lines, f.Subject+" "+string(f.Data))
	}
	return lines
}

func (n *node) awaitRoom(watchers string, members ...string) {
	n.t.Helper()
	var want []string
	for _, member := range members {
		want = append(want, "/members/"+member+" 1")
	}
	want = append(want, `/$watchers/rooms/1 {"subscriptions":`+watchers+`}`)
	eventually(n.t, "the room has "+watchers+" watchers and just its members", func() bool { return slices.Equal(n.room(), want) })
}

func TestSingleNodeServesNothingThatItsConnectionsHeldBeforeAKill(t *testing.T) {
	n := newRig(t, nil).join(watchedRooms)
	n.enter("alice")
	n.awaitRoom("1", "alice")
	n.Kill()
	start(n)
	if left := n.room(); left != nil {
		t.Errorf("after the start: %q", left)
	}
}

// The node that is left has no rule and no client, and so no lease of its own.
func TestWhatAKilledOrPausedNodeHeldGoesWithItsLease(t *testing.T) {
	c := newCluster(t, patient)
	left, killed, paused := c.join(), c.join(watchedRooms), c.join()
	killed.enter("alice")
	killed.enter("bob")
	asleep := paused.enter("carol")
	paused.Dial().Subscribe("/rooms/1", nil)
	left.awaitRoom("4", "alice", "bob", "carol")

	killed.Kill()
	paused.Pause()
	eventually(t, "the room is empty", func() bool { return left.room() == nil })
	paused.Resume()
	if code, _ := asleep.Closed(); code != 1013 {
		t.Errorf("a connection that had lost its value was closed with %d", code)
	}
	left.awaitRoom("1")

	paused.enter("dave")
	left.awaitRoom("2", "dave")
	paused.stop()
	if held := left.room(); held != nil {
		t.Errorf("after a shutdown: %q", held)
	}
}
