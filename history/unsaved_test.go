package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func storedValues(s *Store) map[subject.Subject]string {
	values := map[subject.Subject]string{}
	testkit.Must(0, s.Snapshots(func(m *message.Message) { values[m.Subject] = string(m.Data) }))
	return values
}

func TestSnapshotsThatWaitSurvivePowerLoss(t *testing.T) {
	for _, seed := range testkit.Seeds(2) {
		rng, disk := rand.New(rand.NewPCG(seed, 0)), vfs.NewCrashableMem()
		s, want := testkit.Must(Open(disk, "store", quiet)), map[subject.Subject]string{}
		publish := func(b *Batch, guaranteed, retained bool) {
			m := message.Message{Subject: subject.Subject(fmt.Sprint("/", rng.IntN(3))), Retained: retained, Deleted: retained && rng.IntN(8) == 0}
			if !m.Deleted {
				m.Data = fmt.Append(nil, rng.Int())
			}
			if guaranteed {
				b.Append(&m, 0, 0)
			}
			if retained {
				b.SetSnapshot(&m)
				want[m.Subject] = string(m.Data)
			}
		}
		for step := range 200 {
			switch n := rng.IntN(20); n {
			case 0, 1:
				write(s, func(b *Batch) { publish(b, false, true) })
			case 2:
				write(s, func(b *Batch) { b.Trim(b.state.Head - rng.Uint64N(2)) })
			case 3:
				write(s, func(b *Batch) { b.TrimMessages([]uint64{b.state.Head}, 0) })
			case 4, 5, 6:
				testkit.Must(0, s.Sync())
			}
			write(s, func(b *Batch) { publish(b, true, rng.IntN(4) > 0) })
			if rng.IntN(4) > 0 {
				continue
			}
			left := disk.CrashClone(vfs.CrashCloneCfg{})
			testkit.Must(0, s.Close())
			disk, s = left, testkit.Must(Open(left, "store", quiet))
			maps.DeleteFunc(want, func(_ subject.Subject, data string) bool { return data == "" })
			if got := storedValues(s); !maps.Equal(got, want) {
				t.Fatalf("SEED=%d: after step %d the snapshots are %v, want %v", seed, step, got, want)
			}
		}
		testkit.Must(0, s.Close())
	}
}

func TestSnapshotsInHistoryWaitForASyncOrTheirBound(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	publish := func(name subject.Subject, bytes int) {
		write(s, func(b *Batch) {
			m := message.Message{Subject: name, Data: make([]byte, bytes), Retained: true}
			b.Append(&m, 0, 0)
			b.SetSnapshot(&m)
		})
	}
	wantStored := func(n int) {
		t.Helper()
		if got := len(storedValues(s)); got != n {
			t.Errorf("%d snapshots are written, want %d", got, n)
		}
	}
	publish("/a", 1)
	wantStored(0)
	testkit.Must(0, s.Sync())
	wantStored(1)
	publish("/b", maxUnsaved)
	wantStored(2)

	for range maxPostponed + 1 {
		wantStored(2)
		publish("/busy", 1)
		publish("/busy", 1)
		testkit.Must(0, s.Sync())
	}
	wantStored(3)
}
