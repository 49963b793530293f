package history

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/testkit"
)

func useShortRuns(t *testing.T, keys int) {
	usual := keysPerRun
	keysPerRun = keys
	t.Cleanup(func() { keysPerRun = usual })
}

func idOf(n int) entry.Digest {
	sum := sha256.Sum256(fmt.Append(nil, n))
	return entry.Digest(sum[:])
}

func share(b *Batch) { b.SetMembers(member.Shared, member.Table{}) }

// records returns each key and value of the store.
func records(s *Store) (all [][2]string) {
	testkit.Must(0, s.read(func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			all = append(all, [2]string{string(it.Key()), string(it.Value())})
		}
		return it.Error()
	}))
	return all
}

// keyEntry returns what one entry might do with keys, which also checks them against want and changes that.
func keyEntry(t *testing.T, rng *rand.Rand, now int64) func(*Batch, map[entry.Digest]Key) {
	ids := make([]entry.Digest, 1+rng.IntN(1+rng.IntN(90)))
	for i, first := 0, rng.IntN(3000); i < len(ids); i++ {
		ids[i] = idOf(first + i)
		ids[i][0], ids[i][1], ids[i][2] = 0, 0, 0 // so that hints collide, also across pages
	}
	kind, brief, lasting := rng.IntN(10), now+rng.Int64N(40), rng.IntN(len(ids))
	return func(b *Batch, want map[entry.Digest]Key) {
		if kind < 2 {
			b.ForgetKeys(now, 1<<20)
			for id, k := range want {
				if k.Expires <= now {
					delete(want, id)
				}
			}
			return
		}
		for _, id := range ids {
			if got, _ := b.Key(id); got != want[id] {
				t.Fatalf("at %d the key %x is %v, want %v", now, id, got, want[id])
			}
		}
		for i, id := range ids {
			if old, ok := want[id]; ok {
				b.RemoveKey(id, old.Expires)
				delete(want, id)
			}
			k := Key{Expires: brief, Seq: uint64(now), Content: idOf(i)}
			if i == lasting {
				k.Expires += 150
			}
			if kind > 2 {
				b.AddKey(id, k)
				want[id] = k
			}
		}
	}
}

func TestKeysAreFoundUntilRemovedAndStoredAlikeInAnyGroups(t *testing.T) {
	useShortRuns(t, 300)
	for _, seed := range testkit.Seeds(2) {
		t.Log("SEED", seed)
		rng, disk := rand.New(rand.NewPCG(seed, 0)), vfs.NewMem()
		single, grouped := testkit.Must(Open(vfs.NewMem(), "store", quiet)), testkit.Must(Open(disk, "store", quiet))
		want, wantGrouped, mostRuns := map[entry.Digest]Key{}, map[entry.Digest]Key{}, 0
		b := grouped.Begin()
		for now := int64(1); now <= 300; now++ {
			apply := keyEntry(t, rng, now)
			if now == 20 { // the keys so far are plain
				apply = func(b *Batch, _ map[entry.Digest]Key) { share(b) }
			}
			if state := write(single, func(b *Batch) { apply(b, want) }); state.Keys != uint64(len(want)) {
				t.Fatalf("at %d it counts %d keys of %d", now, state.Keys, len(want))
			}
			mostRuns = max(mostRuns, len(single.keys.runs))
			apply(b, wantGrouped)
			if rng.IntN(15) == 0 {
				testkit.Must(b.Commit())
				testkit.Must(0, grouped.Close())
				grouped = testkit.Must(Open(disk, "store", quiet))
				b = grouped.Begin()
			}
		}
		testkit.Must(b.Commit())
		if !slices.Equal(records(single), records(grouped)) || mostRuns < 2 {
			t.Errorf("the stores differ, or %d runs are too few to tell", mostRuns)
		}

		write(grouped, func(b *Batch) { b.ForgetKeys(1000, 1<<20) })
		for _, r := range records(grouped) {
			if r[0][0] != '!' {
				t.Fatalf("%q is left when all keys have gone", r[0])
			}
		}
		testkit.Must(0, single.Close())
		testkit.Must(0, grouped.Close())
	}
}

func addKeys(b *Batch, from, to int, expires int64) {
	for n := from; n < to; n++ {
		b.AddKey(idOf(n), Key{Expires: expires, Seq: uint64(n)})
	}
}

func TestNewKeysSeldomCostARead(t *testing.T) {
	useShortRuns(t, 1024)
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	write(s, func(b *Batch) { share(b); addKeys(b, 0, 4*1024+100, 1) })
	if len(s.keys.runs) != 4 || s.keys.recent.count != 100 {
		t.Fatalf("memory has %d runs and %d ids", len(s.keys.runs), s.keys.recent.count)
	}
	var passed int
	write(s, func(b *Batch) {
		for n := 10_000; n < 15_000; n++ {
			b.Key(idOf(n))
			for _, run := range s.keys.runs {
				if run.filter.mayHave(new(probeFor(idOf(n)))) {
					passed++
				}
			}
		}
		if passed > 15 || b.batch.Indexed() {
			t.Errorf("of 5000 new keys %d passed a filter; the batch was read: %t", passed, b.batch.Indexed())
		}
	})
}

func TestFewLastingKeysKeepFewRuns(t *testing.T) {
	useShortRuns(t, 64)
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	write(s, share)
	for round := range 20 {
		write(s, func(b *Batch) {
			addKeys(b, 64*round, 64*round+1, 1000)
			addKeys(b, 64*round+1, 64*round+64, 1)
			b.ForgetKeys(1, 100)
		})
	}
	write(s, func(b *Batch) {
		for round := range 20 {
			if _, found := b.Key(idOf(64 * round)); !found || len(s.keys.runs) != 1 {
				t.Errorf("key %d is found: %t, among %d runs", round, found, len(s.keys.runs))
			}
		}
	})
}

func TestRepairKeepsLoggedKeys(t *testing.T) {
	useShortRuns(t, 64)
	damaged, s := testkit.Must(Open(vfs.NewMem(), "store", quiet)), testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer damaged.Close()
	defer s.Close()
	write(damaged, func(b *Batch) {
		share(b)
		addKeys(b, 0, 100, 1)
		addKeys(b, 99, 100, 2) // as when the removal of its older self is lost
	})
	built := rebuild{db: s.db}
	for _, r := range records(damaged) {
		testkit.Must(0, built.add([]byte(r[0]), []byte(r[1])))
	}
	testkit.Must(0, built.finish())
	testkit.Must(0, s.load())

	write(s, func(b *Batch) {
		if k, _ := b.Key(idOf(7)); k.Seq != 7 || b.state.Keys != 100 {
			t.Errorf("of %d keys, one is %v", b.state.Keys, k)
		}
		b.ForgetKeys(1, 1000)
		if k, _ := b.Key(idOf(99)); k.Expires != 2 || b.state.Keys != 1 {
			t.Errorf("of the %d that are left, one is %v", b.state.Keys, k)
		}
	})
}
