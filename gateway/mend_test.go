package gateway

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/testkit"
)

// Whichever records are lost, all that a consumer counts can be had, and the store takes any entry.
func TestConsumersOfARepairedStoreCanBeDrained(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		r := newReplica(config.Default())
		g := generator{Rand: rand.New(rand.NewPCG(seed, 2)), replica: r}
		for g.now = 10; g.now < 600; g.now++ {
			r.follow(g.entryOrErasure())
			if g.now%200 == 0 {
				r.restart()
			}
		}
		must(0, r.store.Close())

		testkit.EachHarm(t, "store", testkit.Files(t, r.disk, "store"), seed, func(t *testing.T, disk vfs.FS, name string, harm testkit.Harm) {
			if !strings.HasSuffix(name, ".log") && (!strings.HasSuffix(name, ".sst") || harm != testkit.Remove) {
				return
			}
			must(history.Repair{FS: disk, Dir: "store", Log: slog.New(slog.DiscardHandler), Mend: state.MendConsumers, AcceptLoss: true}.Run())
			repaired := &replica{Gateway: &Gateway{parts: r.parts}, disk: disk}
			repaired.open()
			for g.replica, g.now = repaired, 600; g.now < 650; g.now++ {
				repaired.follow(g.entryOrErasure())
			}
			repaired.follow(entry.Tidy{Time: 5000})
			for id, c := range repaired.consumers().All() {
				repaired.drain(id)
				if left := c.Counts(); left.DeadLetters != 0 || left.Bytes != 0 {
					t.Errorf("consumer %d was drained to %+v", id, left)
				}
			}
			if left := repaired.leftovers(); len(left) > 0 {
				t.Errorf("these are left: %q", left)
			}
		})
	}
}
