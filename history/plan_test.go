package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func device(n int) subject.Subject {
	return subject.Subject(fmt.Sprintf("/d/%d/%d", n/40, n%40))
}

// devices returns a store in which so many subjects take turns to get five messages each, and the same as a list.
func devices(t *testing.T, subjects int) (*Store, *reference) {
	s, ref := testkit.Must(Open(vfs.NewMem(), "store", quiet)), new(reference)
	t.Cleanup(func() { testkit.Must(0, s.Close()) })
	write(s, func(b *Batch) {
		for i := range 5 * subjects {
			m := message.Message{Subject: device(i % subjects), Data: []byte("0")}
			b.Append(&m, 0, 0)
			ref.messages, ref.gone = append(ref.messages, m), append(ref.gone, false)
		}
	})
	return s, ref
}

// page reads up to n messages off one end of r, and returns their seqs as they came.
func page(s *Store, r *Range, d direction, n int) (seqs []uint64) {
	visit := func(m *message.Message) bool {
		seqs = append(seqs, m.Seq)
		return len(seqs) < n
	}
	if d == forward {
		r.After = testkit.Must(s.Read(fair.Payer{}, *r, visit))
	} else {
		r.Through = testkit.Must(s.ReadBack(fair.Payer{}, *r, n, visit))
	}
	return seqs
}

func TestSparseReadDoesNotSeekItsSubjectsForEachPage(t *testing.T) {
	s, ref := devices(t, 4000)
	testkit.Must(0, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
	blocks := func() int64 { cache := s.db.Metrics().BlockCache; return cache.Hits + cache.Misses }
	for _, d := range []direction{forward, backward} {
		s.ForgetPlans()
		s.ForgetPlans()
		r := Range{subject.Set{"/d/*/7"}, 0, s.State().Head}
		want, before := len(ref.seqs(r)), blocks()
		got := 0
		for r.After < r.Through {
			got += len(page(s, &r, d, 10))
		}
		took := blocks() - before
		t.Logf("backward %t: %d messages take %d blocks", d, got, took)
		if got != want || took > int64(want*2/3) {
			t.Errorf("want %d messages, and fewer blocks", want)
		}
	}
}

// Readers in both directions share plans, while messages that those list are trimmed, kept for a consumer, or erased.
func TestKeptPlansAgreeWithAPlainList(t *testing.T) {
	const subjects = 2000
	var named []subject.Pattern
	for n := 0; n < subjects; n += 7 {
		named = append(named, subject.Pattern(device(n)))
	}
	selections := []subject.Set{{"/d/*/7"}, {"/d/*/1", "/d/*/7", "/d/3/**"}, subject.NewSet(named...), subject.NewSet(named[:40]...)}
	for _, seed := range testkit.Seeds(1) {
		t.Logf("repeat with SEED=%d", seed)
		rng := rand.New(rand.NewPCG(seed, 0))
		s, ref := devices(t, subjects)
		head := s.State().Head
		for range 150 {
			r := Range{Patterns: selections[rng.IntN(len(selections))], After: rng.Uint64N(head / 2)}
			r.Through = r.After + rng.Uint64N(head/2)
			for d := direction(rng.IntN(2) == 0); r.After < r.Through && rng.IntN(5) > 0; {
				read := r
				got := page(s, &r, d, 1+rng.IntN(30))
				if d == forward {
					read.Through = r.After
				} else {
					read.After = r.Through
					slices.Reverse(got)
				}
				if want := ref.seqs(read); !slices.Equal(got, want) {
					t.Fatalf("from %d through %d, backward %t: got %v, want %v", read.After, read.Through, d, got, want)
				}
			}
			name, through := device(7*rng.IntN(2)+280*rng.IntN(7)), rng.Uint64N(head/2)
			write(s, func(b *Batch) {
				b.Holds = func(m *message.Message) bool { return m.Seq%3 == 0 }
				if rng.IntN(3) == 0 {
					b.EraseSubject(name, through, 100)
				} else {
					b.TrimSubject(name, through)
				}
			})
			ref.trim(ref.seqs(Range{subject.Set{subject.Pattern(name)}, 0, through}))
			if rng.IntN(20) == 0 {
				s.ForgetPlans()
			}
		}
	}
}

func TestKeptPlanPassesOverWhatHasGoneSince(t *testing.T) {
	s, ref := devices(t, 2000)
	r := Range{subject.Set{"/d/*/7"}, 0, s.State().Head}
	page(s, &r, forward, 20)
	if kept := s.plans.find(r.Patterns, r.Through); kept == nil || kept.scan {
		t.Fatal("no list is kept")
	}
	write(s, func(b *Batch) {
		b.Holds = func(m *message.Message) bool { return m.Subject == device(47) }
		b.TrimSubject(device(47), r.Through)
		b.TrimSubject(device(87), r.Through)
		b.EraseSubject(device(127), r.Through, 100)
	})
	ref.trim(ref.seqs(Range{subject.Set{"/d/1/7", "/d/2/7", "/d/3/7"}, 0, r.Through}))
	if got, want := readAll(s, r), ref.seqs(r); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Apply stores where a page of its own ended, so that must not depend on what this node's readers have done.
func TestPageOfABatchIgnoresKeptPlans(t *testing.T) {
	s, _ := devices(t, 400)
	r := Range{subject.Set{"/d/*/7"}, 0, s.State().Head}
	s.plans.keep(fair.Payer{}, r.Patterns, &plan{through: 100, seqs: []uint64{8, 48, 88}})
	write(s, func(b *Batch) {
		if reached := b.ReadPage(r, func(*message.Message) bool { return true }); reached != r.Through {
			t.Errorf("it reached %d", reached)
		}
	})
}

func TestPlansAreBoundedAndTheHeaviestPayerLoses(t *testing.T) {
	var c planCache
	modest, greedy := fair.Payer{Kind: fair.User, Name: "modest"}, fair.Payer{Kind: fair.User, Name: "greedy"}
	room := c.room(greedy)
	large := &plan{through: 1, seqs: make([]uint64, room)}
	c.keep(modest, subject.Set{"/modest/*"}, large)
	for i := range 40 {
		c.keep(greedy, subject.Set{subject.Pattern(device(i))}, large)
	}
	if c.ledger.Total() > planCacheBytes || c.find(subject.Set{subject.Pattern(device(0))}, 1) != nil {
		t.Errorf("%d bytes are kept", c.ledger.Total())
	}
	if c.room(greedy) > room/10 || c.room(modest) < room*9/10 {
		t.Errorf("of %d, the greedy payer has room for %d and the other for %d", room, c.room(greedy), c.room(modest))
	}

	c.forgetIdle()
	if c.find(subject.Set{"/modest/*"}, 1) == nil {
		t.Fatal("the modest payer has lost its plan")
	}
	if c.forgetIdle(); len(c.bySet) != 1 {
		t.Errorf("%d plans are left, of which one was used", len(c.bySet))
	}
	if c.forgetIdle(); len(c.bySet) != 0 || c.ledger.Total() != 0 {
		t.Errorf("%d bytes are left", c.ledger.Total())
	}
}

func TestDenseReadMakesNoPlanAndDecodesOnlyItsOwn(t *testing.T) {
	s, _ := devices(t, 2000)
	var quarter []subject.Pattern
	for kind := 0; kind < 40; kind += 4 {
		quarter = append(quarter, subject.Pattern(fmt.Sprint("/d/*/", kind)))
	}
	for _, d := range []direction{forward, backward} {
		// The count is of the whole process, so a try beside one of Pebble's flushes or compactions gets theirs too.
		const most, tries = 700, 200
		allocations := float64(most + 1)
		for try := 0; try < tries && allocations > most; try++ {
			allocations = testing.AllocsPerRun(1, func() { page(s, &Range{subject.NewSet(quarter...), 0, s.State().Head}, d, 500) })
		}
		if allocations > most || len(s.plans.bySet) > 0 {
			t.Errorf("backward %t: %.0f allocations for 500 messages, and %d plans", d, allocations, len(s.plans.bySet))
		}
	}
}
