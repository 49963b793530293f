//go:build unix

package processtest

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
)

// addStrayMessage gives the store of a stopped node a message that the journal never had.
func (n *node) addStrayMessage() {
	n.t.Helper()
	store, err := history.OpenReplica(vfs.Default, filepath.Join(n.DataDir(), "store"), slog.New(slog.DiscardHandler))
	must(n.t, err)
	b := store.Begin()
	b.Append(&message.Message{Subject: "/stray", Time: b.State().Time, Data: []byte("0")}, 0, 0)
	_, err = b.Commit()
	must(n.t, errors.Join(err, store.Close()))
}

func TestNodeThatHasDivergedStopsServingAndSaysSo(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"beside two": 2, "beside one": 1} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, patient)
			odd := c.join()
			var others []*node
			for range count {
				others = append(others, c.join())
			}
			odd.Publish("/a", 1)
			odd.stop()
			odd.addStrayMessage()

			odd.launch()
			odd.awaitLog("has diverged from the cluster")
			eventually(t, "the others know", func() bool { return others[0].memberAt(odd).State == "diverged" })
			odd.wantUnready()
			others[0].Publish("/a", 2)

			odd.stop()
			odd.launch()
			odd.awaitLog("waiting to join.*has diverged")
			odd.wantUnready()

			odd.stop()
			must(t, os.Rename(filepath.Join(odd.DataDir(), "store"), filepath.Join(odd.Dir, "aside")))
			start(odd)
			wantHistory([]string{"1", "2"}, odd, others...)
			for _, n := range others {
				if n.logged("diverged") {
					t.Errorf("%s gave way too", n.Name)
				}
			}
		})
	}
}
