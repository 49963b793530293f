package gateway

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func TestConversionKeepsLargeConsumersWholeAndEachMessageOnce(t *testing.T) {
	const messages, size = 60, 1 << 20 // for several batches of each kind
	r := newReplica(config.Default())
	for _, name := range []string{"worked", "absent"} {
		r.follow(entry.Define{Settings: must(wire.ParseSettings(name, []byte(`{"subject":"/a"}`)))})
	}
	publish := jobs(1, message.Message{})
	publish.Items[0].Message.Data = make([]byte, size)
	for i := range messages {
		r.follow(publish)
		if i < 2*messages/3 {
			verdict := []consume.Verdict{consume.Nack, consume.Reject}[i%2]
			r.follow(answer(2, verdict, r.follow(claim(2, 1)).Consumers.Deliveries[0].Receipt))
		}
	}
	for r.store.State().Floor < messages-5 {
		r.follow(entry.Trim{Through: messages - 5})
	}

	state := r.follow(entry.Raise{Level: member.Shared}).State
	worked, absent := r.consumers().Find(1).Counts(), r.consumers().Find(2).Counts()
	if worked.Pending != 2*messages/3 || worked.DeadLetters != messages/3 || absent.Pending != messages || state.Kept != messages-5 {
		t.Errorf("they have %+v and %+v, and the store keeps %d", worked, absent, state.Kept)
	}
	r.drain(1)
	r.drain(2)
	if left := r.leftovers(); len(left) > 0 {
		t.Errorf("%d records are left", len(left))
	}
}

// After a power loss, a node applies its cluster's journal again from the place that it has stored.
func TestPowerLossAtEveryWriteChangesNothingForConsumers(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		r, disk := newReplica(config.Default()), vfs.NewCrashableMem()
		must(0, r.store.Close())
		must(vfs.Clone(r.disk, disk, "/", "/", vfs.CloneSync))
		var mu sync.Mutex
		var crashes []*vfs.MemFS
		luck := rand.New(rand.NewPCG(seed, 4))
		r.disk = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * luck.IntN(3), RNG: luck}))
			}
			return nil
		}))
		r.open()

		var groups [][]entry.Entry
		for g := (generator{Rand: rand.New(rand.NewPCG(seed, 3)), replica: r, now: 10}); len(groups) < 400; g.now++ {
			e := g.entry()
			if _, raises := e.(entry.Raise); raises || len(groups) == 200 {
				e = entry.Raise{Level: member.First + member.Level(len(groups)/200)}
			}
			groups = append(groups, []entry.Entry{e, entry.Place(fmt.Sprint(len(groups) + 1))})
			if r.follow(groups[len(groups)-1]...); len(groups)%40 == 0 {
				must(0, r.store.Sync())
			}
		}
		r.outcomes = nil
		want := r.finish()

		for i, crash := range slices.Clone(crashes) {
			again := &replica{Gateway: &Gateway{parts: r.parts}, disk: crash}
			again.open()
			applied, _ := strconv.Atoi(string(again.store.State().Place))
			for _, group := range groups[applied:] {
				again.follow(group...)
			}
			if again.outcomes = nil; !slices.Equal(again.finish(), want) {
				t.Fatalf("SEED=%d: the store differs after crash %d, which came after %d groups", seed, i, applied)
			}
		}
		t.Logf("%d crashes", len(crashes))
	}
}
