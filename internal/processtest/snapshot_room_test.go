//go:build unix

package processtest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// fillWithExpiring uses up 32 KiB with snapshots that expire shortly. It tries again with
// more time if the machine is too slow for them to be accepted.
func (n *node) fillWithExpiring(prefix string) {
	n.t.Helper()
	for life := 500 * time.Millisecond; ; life *= 2 {
		var messages []obj
		for i := range 20 {
			messages = append(messages, obj{
				"subject": fmt.Sprint(prefix, i), "data": strings.Repeat("x", 2000), "expires_at": time.Now().Add(life).UnixMilli(),
				"qos": []string{"standard", "guaranteed"}[i%2],
			})
		}
		answer := n.Do(http.MethodPost, "/v1/publish", messages)
		if answer.Error == nil {
			return
		}
		if answer.Error.Code != "expired" {
			n.t.Fatal(answer)
		}
	}
}

func TestExpiredSnapshotsGiveTheirRoomBackOnEveryNode(t *testing.T) {
	x, y, z := newCluster(t, patient, rig.Settings{"limits.snapshot_bytes": "32KiB"}).three()
	awaitRoom := func(prefix string) {
		t.Helper()
		for _, n := range []*node{x, y, z} {
			n.Snapshots("/**") // it has then applied the batch
			eventually(t, n.Name+" takes a new subject", func() bool { return n.Do(http.MethodPost, "/v1/publish"+prefix+n.Name, 1).Error == nil })
		}
		wantEqual(x, y, z)
	}
	x.fillWithExpiring("/a/")
	awaitRoom("/after-a/")

	y.fillWithExpiring("/b/")
	for _, n := range []*node{x, y, z} {
		n.stop()
	}
	start(x, y, z)
	awaitRoom("/after-b/")
}
