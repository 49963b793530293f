package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

const (
	fillers     = 20
	fillerBytes = 2000
)

// littleRoom is for fewer than all fillers, but for many times their subjects.
func littleRoom(c *config.Config) { c.Limits.SnapshotBytes = 32 * config.KiB }

// filling returns a batch that uses up littleRoom.
func filling(qos string) (messages []obj) {
	for i := range fillers {
		messages = append(messages, obj{"subject": fmt.Sprint("/s/", i), "data": strings.Repeat("x", fillerBytes), "qos": qos})
	}
	return messages
}

// awaitRoom waits until the subjects take no more than a number of bytes, and publishes a new one.
func (n *node) awaitRoom(taken int64) {
	n.t.Helper()
	testkit.Eventually(n.t, fmt.Sprintf("no snapshot is left, and subjects take at most %d bytes", taken), func() bool {
		sizes := n.server.instance.Load().Gateway.Sizes()
		return sizes.Snapshots == 0 && sizes.SnapshotBytes <= taken
	})
	n.Publish("/new", 1)
}

func TestExpiredSnapshotsGiveTheirRoomBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, qos string
		replaces  bool  // a value that does not expire
		keeps     int64 // bytes for each subject
	}{
		{"standard", "standard", false, 0},
		{"guaranteed", "guaranteed", false, 200},
		{"over a lasting value", "guaranteed", true, 410},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, restart %t", c.name, restart), func(t *testing.T) {
				n := startNode(t, littleRoom)
				for i := 0; c.replaces && i < fillers; i++ {
					n.Publish(fmt.Sprint("/s/", i), 1)
				}
				expiry := n.expiring(filling(c.qos)...)
				if restart {
					n.restart()
				}
				time.Sleep(time.Until(expiry))
				n.awaitRoom(fillers * c.keeps)
			})
		}
	}
}

func TestExpiredSnapshotThatHasGivenItsRoomBackStillRetractsTheValueBefore(t *testing.T) {
	t.Parallel()
	for _, tail := range []config.Bytes{1, config.MiB} {
		n := startNode(t, withTail(tail))
		cursor := n.visit("/a", nil)[0].Cursor
		n.Publish("/a", 1)
		n.expiring(obj{"subject": "/a", "data": 2, "qos": "standard"}, obj{"subject": "/b", "data": 3, "qos": "standard"})
		for range 2 {
			testkit.Eventually(t, "/b is forgotten", func() bool {
				return n.storedSnapshots() == 1 && n.server.instance.Load().Gateway.Sizes().Snapshots == 0
			})
			n.restart()
			testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "recovered /a 1", "snapshot /a deleted", "synced full")
			n.expiring(obj{"subject": "/b", "data": 4, "qos": "standard"})
		}
	}
}

func TestSnapshotsPastTheirTTLGiveTheirRoomBack(t *testing.T) {
	n := startNode(t, littleRoom, func(c *config.Config) {
		c.Subjects = []config.Rule{{Match: "/s/*", SnapshotTTL: 100 * time.Millisecond}}
	})
	n.Batch(filling("standard")...)
	n.awaitRoom(fillers * 200) // history has the deletions
}

func TestDeletedSnapshotsGiveTheirRoomBackAtOnce(t *testing.T) {
	n := startNode(t, littleRoom)
	n.Batch(filling("guaranteed")...)
	for i := range fillers {
		n.Delete(fmt.Sprint("/s/", i))
	}
	n.awaitRoom(fillers * 200)
}

func TestFullSnapshotMemoryNamesWhatStillGetsThrough(t *testing.T) {
	n := startNode(t, littleRoom)
	n.Batch(filling("guaranteed")...)
	for _, advice := range []string{"retained: false", "qos: standard"} {
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/new", 1), 503, "storage_full", advice)
	}
	n.Batch(obj{"subject": "/new", "data": 1, "retained": false, "qos": "standard"})
}
