package history

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

var quiet = slog.New(slog.DiscardHandler)

func write(s *Store, change func(*Batch)) State {
	b := s.Begin()
	change(b)
	return testkit.Must(b.Commit())
}

func readAll(s *Store, r Range) (seqs []uint64) {
	for r.After < r.Through {
		r.After = testkit.Must(s.Read(fair.Payer{}, r, func(m *message.Message) bool {
			seqs = append(seqs, m.Seq)
			return m.Seq%701 != 0 // a reader whose buffer fills now and then
		}))
	}
	return seqs
}

// A reference is history as a plain list.
type reference struct {
	messages []message.Message // by seq, from 1
	gone     []bool
	floor    uint64
	folded   uint64 // the floor of /1/*
}

func (ref *reference) seqs(r Range) (seqs []uint64) {
	for i := r.After; i < r.Through; i++ {
		if !ref.gone[i] && r.Patterns.Match(ref.messages[i].Subject) {
			seqs = append(seqs, i+1)
		}
	}
	return seqs
}

func (ref *reference) trim(seqs []uint64) {
	for _, seq := range seqs {
		ref.gone[seq-1] = true
	}
}

// change makes one random change to both the batch and the reference.
func (ref *reference) change(b *Batch, rng *rand.Rand) {
	// A few subjects are busy and many are rare, so that reads take both plans.
	name := subject.Subject(fmt.Sprintf("/%d/%d", rng.IntN(3), rng.IntN(1+rng.IntN(60))))
	own, head := subject.Set{subject.Pattern(name)}, uint64(len(ref.messages))
	switch n := rng.IntN(1000); {
	case n < 2:
		ref.floor += rng.Uint64N((head-ref.floor)/4 + 1)
		b.Trim(ref.floor)
		ref.trim(ref.seqs(Range{Patterns: subject.Set{"/**"}, Through: ref.floor}))
	case n < 20:
		through := rng.Uint64N(head + 1)
		b.TrimSubject(name, through)
		ref.trim(ref.seqs(Range{Patterns: own, Through: through}))
	case n < 30:
		publisher := rng.Uint64N(3)
		after := rng.Uint64N(head + 1)
		seqs := slices.DeleteFunc(ref.seqs(Range{subject.Set{"/**"}, after, min(head, after+200)}), func(seq uint64) bool { return ref.messages[seq-1].Publisher != publisher })
		b.TrimMessages(seqs, 0)
		ref.trim(seqs)
	case n < 60:
		if st, ok := b.index.subjects.Get(name); ok && st.count == 0 && name[1] == '1' {
			ref.folded = max(ref.folded, st.mark.seq)
		}
		b.FoldMarks(entry.Fold{Match: "/1/*", Subjects: []subject.Subject{name}})
	default:
		m := message.Message{Subject: name, Time: int64(head / 3), Data: make([]byte, rng.IntN(20)), Publisher: rng.Uint64N(3)}
		keep := 0
		if strings.HasPrefix(string(name), "/2/") {
			keep = 3 + rng.IntN(3)
		}
		b.Append(&m, uint64(keep), 100)
		ref.messages, ref.gone = append(ref.messages, m), append(ref.gone, false)
		if keep > 0 {
			kept := ref.seqs(Range{Patterns: own, Through: head + 1})
			ref.trim(kept[:max(0, len(kept)-keep)])
		}
	}
}

func TestReadsAgreeWithAPlainList(t *testing.T) {
	selections := []subject.Set{{"/**"}, {"/0/*"}, {"/2/*"}, {"/*/0"}, {"/*/40"}, {"/1/0"}, {"/2/1", "/0/30"}, {"/none"}}
	for _, seed := range testkit.Seeds(2) {
		t.Logf("repeat with SEED=%d", seed)
		rng, disk, ref := rand.New(rand.NewPCG(seed, 0)), vfs.NewMem(), new(reference)
		s := testkit.Must(Open(disk, "store", quiet))
		for round := range 30 {
			state := write(s, func(b *Batch) {
				for range 1 + rng.IntN(300) {
					ref.change(b, rng)
				}
			})
			if round%7 == 6 {
				testkit.Must(0, s.Close())
				s = testkit.Must(Open(disk, "store", quiet))
			}

			var bytes, first int64
			for _, seq := range ref.seqs(Range{Patterns: subject.Set{"/**"}, Through: state.Head}) {
				bytes += ref.messages[seq-1].Size()
				if ref.messages[seq-1].Publisher == 1 {
					first += ref.messages[seq-1].Size()
				}
			}
			if s.State().Bytes != bytes || s.PublisherBytes(1) != first {
				t.Fatalf("round %d: %d bytes, want %d; of one publisher %d, want %d", round, s.State().Bytes, bytes, s.PublisherBytes(1), first)
			}
			for _, set := range selections {
				through := state.Head - rng.Uint64N(state.Head/10+1)
				compare(t, s, ref, Range{Patterns: set, After: rng.Uint64N(through + 1), Through: through}, rng)
			}
		}

		write(s, func(b *Batch) { b.Trim(b.State().Head) })
		if keys := allKeys(s); s.Subjects()+s.marked.Len()+s.filled > 0 || !slices.Equal(keys, []string{"!format", "!state"}) {
			t.Errorf("after trimming everything: %d subjects, %d marks, keys %q", s.subjects.Len(), s.marked.Len(), keys)
		}
		testkit.Must(0, s.Close())
	}
}

func compare(t *testing.T, s *Store, ref *reference, r Range, rng *rand.Rand) {
	t.Helper()
	want := ref.seqs(r)
	if got := readAll(s, r); !slices.Equal(got, want) {
		t.Fatalf("Read(%v) = %v, want %v", r, got, want)
	}

	for _, counted := range []Range{r, {r.Patterns, 0, r.Through}, {r.Patterns, ref.floor, s.State().Head}} {
		tally := Tally{Range: counted}
		for !tally.Done() {
			testkit.Must(0, s.Count(&tally))
		}
		if want := len(ref.seqs(counted)); tally.Total != want {
			t.Fatalf("Count(%v) = %d, want %d", counted, tally.Total, want)
		}
	}

	n, wantAfter := 1+rng.IntN(1+rng.IntN(700)), r.Through
	if len(want) > 0 {
		wantAfter = want[max(0, len(want)-n)] - 1
	}
	if got := testkit.Must(s.Last(r, n)); got != wantAfter {
		t.Fatalf("Last(%v, %d) = %d, want %d", r, n, got, wantAfter)
	}

	var back []uint64
	for rest := r; rest.After < rest.Through; {
		rest.Through = testkit.Must(s.ReadBack(fair.Payer{}, rest, n, func(m *message.Message) bool {
			back = append(back, m.Seq)
			return m.Seq%97 != 0
		}))
	}
	if slices.Reverse(back); !slices.Equal(back, want) {
		t.Fatalf("ReadBack(%v, %d) = %v, want %v", r, n, back, want)
	}

	since := rng.Int64N(int64(r.Through/3 + 2))
	recent := slices.DeleteFunc(slices.Clone(want), func(seq uint64) bool { return ref.messages[seq-1].Time < since })
	if got := readAll(s, Range{r.Patterns, testkit.Must(s.Since(r, since)), r.Through}); !slices.Equal(got, recent) {
		t.Fatalf("Since(%v, %d) leads to %v, want %v", r, since, got, recent)
	}

	wantGap := r.After < ref.floor || r.After < ref.folded && slices.ContainsFunc(r.Patterns, subject.Pattern("/1/*").Overlaps)
	for i := r.After; i < uint64(len(ref.gone)); i++ {
		wantGap = wantGap || ref.gone[i] && r.Patterns.Match(ref.messages[i].Subject)
	}
	if got := s.Gap(r.Patterns, r.After, 0); got != wantGap {
		t.Fatalf("Gap(%v) = %t, want %t", r, got, wantGap)
	}
}

func allKeys(s *Store) (keys []string) {
	testkit.Must(0, s.read(func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			keys = append(keys, string(it.Key()))
		}
		return it.Error()
	}))
	return keys
}

// The blocks that Pebble loads stand in for time, which a test cannot measure.
func TestShortReplayDoesNotGrowWithHistory(t *testing.T) {
	const total = 1_000_000
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	for seq := 1; seq <= total; {
		write(s, func(b *Batch) {
			for end := seq + 10_000; seq < end; seq++ {
				m := message.Message{Subject: "/busy", Data: []byte("0")}
				if seq <= 5000 {
					m.Subject = subject.Subject(fmt.Sprint("/quiet/", seq%2000))
				} else if seq%(total/5) == 0 {
					m.Subject = subject.Subject(fmt.Sprint("/rare/", seq))
				}
				b.Append(&m, 0, 0)
			}
		})
	}
	testkit.Must(0, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))

	blocks := func() int64 { cache := s.db.Metrics().BlockCache; return cache.Hits + cache.Misses }
	all := -blocks()
	readAll(s, Range{subject.Set{"/**"}, 0, total})
	all += blocks()
	last := func(p subject.Pattern, through uint64) func() Range {
		return func() Range {
			return Range{subject.Set{p}, testkit.Must(s.Last(Range{subject.Set{p}, 0, total}, 5)), through}
		}
	}
	for name, r := range map[string]func() Range{
		"five from the end":                    func() Range { return Range{subject.Set{"/**"}, total - 5, total} },
		"five in the million":                  func() Range { return Range{subject.Set{"/rare/*"}, 0, total} },
		"the last five of all":                 last("/**", total),
		"the last five of many quiet subjects": last("/quiet/*", 5000),
	} {
		before := blocks()
		if got := readAll(s, r()); len(got) != 5 || blocks()-before > all/8 {
			t.Errorf("%s: %d messages from %d of %d blocks", name, len(got), blocks()-before, all)
		}
	}
}

func TestKeysAreForgottenInOrderOfExpiry(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	write(s, func(b *Batch) {
		for i, expires := range []int64{30, 10, 20, 40} {
			b.AddKey(entry.Digest{byte(i)}, Key{Expires: expires, Seq: uint64(i)})
		}
	})
	for _, step := range []struct {
		now   int64
		limit int
		left  []int64
		due   bool
	}{{9, 9, []int64{30, 10, 20, 40}, false}, {30, 1, []int64{30, 20, 40}, true}, {30, 9, []int64{40}, false}, {40, 9, nil, false}} {
		var left []int64
		state := write(s, func(b *Batch) {
			b.ForgetKeys(step.now, step.limit)
			for i := range 4 {
				if k, ok := b.Key(entry.Digest{byte(i)}); ok {
					left = append(left, k.Expires)
				}
			}
		})
		if !slices.Equal(left, step.left) || state.Keys != uint64(len(left)) || state.KeysDue(step.now) != step.due {
			t.Fatalf("after %+v: %v are left, state %+v", step, left, state)
		}
	}
	if keys := allKeys(s); !slices.Equal(keys, []string{"!format", "!state"}) {
		t.Errorf("left on disk: %q", keys)
	}
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	disk := vfs.NewMem()
	s := testkit.Must(Open(disk, "store", quiet))
	testkit.Must(0, s.db.Set(formatKey, record.AppendUints(nil, formatVersion+1), pebble.Sync))
	testkit.Must(0, s.Close())

	files := func() map[string]string {
		contents := map[string]string{}
		for _, name := range testkit.Must(disk.List("store")) {
			file := testkit.Must(disk.Open(disk.PathJoin("store", name)))
			contents[name] = string(testkit.Must(io.ReadAll(file)))
			testkit.Must(0, file.Close())
		}
		return contents
	}
	before := files()
	if _, err := Open(disk, "store", quiet); err == nil || !strings.Contains(err.Error(), "newer Tidegate") {
		t.Fatalf("opening a newer store: %v", err)
	}
	if !maps.Equal(before, files()) {
		t.Error("the refused store was changed")
	}
}

func TestLineageKnowsEachEpochUpToItsEnd(t *testing.T) {
	var state State
	for id := uint64(1); id <= maxEpochs+1; id++ {
		state.Lineage = state.Lineage.next(id, state.Head, message.Guaranteed)
		state.Head += 10
	}
	for _, c := range []struct {
		epoch, seq uint64
		known      bool
	}{{1, 0, false}, {2, 20, true}, {2, 21, false}, {maxEpochs + 1, state.Head, true}, {maxEpochs + 1, state.Head + 1, false}, {0, 0, false}} {
		if state.Knows(c.epoch, c.seq) != c.known {
			t.Errorf("Knows(%d, %d) = %t", c.epoch, c.seq, !c.known)
		}
	}
}

func TestReplayOfManySubjectsPassesFromDenseToSparseAndBack(t *testing.T) {
	const total = 9000
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	var want []uint64
	write(s, func(b *Batch) {
		for seq := range uint64(total) {
			m := message.Message{Subject: "/other", Data: []byte("0")}
			if seq/1500%2 == 0 || seq%400 == 0 {
				m.Subject, want = subject.Subject(fmt.Sprint("/many/", seq)), append(want, seq+1)
			}
			b.Append(&m, 0, 0)
		}
	})
	if got := readAll(s, Range{subject.Set{"/many/*"}, 0, total}); !slices.Equal(got, want) {
		t.Errorf("got %d messages, want %d", len(got), len(want))
	}
}
