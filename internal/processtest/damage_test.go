//go:build unix

package processtest

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDamagedNodeRejoinsOnlyWithAPeersStore(t *testing.T) {
	c := newCluster(t)
	peer, n := c.join(), c.join()
	peer.Publish("/a", 1)
	wantHistory([]string{"1"}, peer, n)
	n.stop()
	store := filepath.Join(n.DataDir(), "store")
	manifests, err := filepath.Glob(filepath.Join(store, "MANIFEST-*"))
	must(t, err)
	must(t, os.Truncate(manifests[len(manifests)-1], 0))
	n.wantRefusal("is damaged: MANIFEST")

	n.command("repair", "--accept-loss")
	n.wantRefusal("lineage")

	must(t, os.Rename(store, store+".aside"))
	start(n)
	wantHistory([]string{"1"}, peer, n)
}

func TestRepairedStoreCanBeginTheClusterAgain(t *testing.T) {
	n := newCluster(t).join()
	cursor := n.cursor()
	n.Publish("/a", 1)
	n.stop()
	markers, err := filepath.Glob(filepath.Join(n.DataDir(), "store", "marker.manifest.*"))
	must(t, err)
	must(t, os.Remove(markers[0]))

	n.command("repair", "--accept-loss")
	n.command("cluster", "reset", "--force")
	start(n)
	n.wantResume(cursor, "resync unknown_cursor", "snapshot /a 1")
}
