package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestLatestDeletionStaysWhileAnOlderValueDoes(t *testing.T) {
	disk := vfs.NewMem()
	s := testkit.Must(Open(disk, "store", quiet))
	defer func() { _ = s.Close() }()
	write(s, func(b *Batch) {
		for _, deleted := range []bool{false, true, true, false, true, true} {
			b.Append(&message.Message{Subject: "/a", Deleted: deleted}, 0, 0)
		}
	})
	for _, step := range []struct{ trim, left []uint64 }{
		{[]uint64{3}, []uint64{1, 2, 3, 4, 5, 6}},
		{[]uint64{2, 3}, []uint64{1, 3, 4, 5, 6}},
		{[]uint64{4, 5, 6}, []uint64{1, 6}},
		{[]uint64{1, 6}, nil},
	} {
		write(s, func(b *Batch) { b.TrimMessages(step.trim, 0) })
		testkit.Must(0, s.Close())
		s = testkit.Must(Open(disk, "store", quiet))
		if left := readAll(s, Range{subject.Set{"/a"}, 0, 6}); !slices.Equal(left, step.left) {
			t.Fatalf("a trim of %v leaves %v, want %v", step.trim, left, step.left)
		}
	}
}

func TestTrimOfMessagesStopsAtItsLimit(t *testing.T) {
	s := testkit.Must(Open(vfs.NewMem(), "store", quiet))
	defer s.Close()
	m := message.Message{Subject: "/a"}
	var seqs []uint64
	write(s, func(b *Batch) {
		for range 700 {
			b.Append(&m, 0, 0)
			seqs = append(seqs, m.Seq)
		}
	})
	for _, want := range []int{600, 0} { // as if two nodes had proposed it
		write(s, func(b *Batch) {
			if done := b.TrimMessages(seqs[1:], 100*m.Size()); done != want {
				t.Errorf("it got to %d, want %d", done, want)
			}
		})
	}
	if left := readAll(s, Range{subject.Set{"/**"}, 0, 700}); !slices.Equal(left, slices.Concat(seqs[:1], seqs[601:])) {
		t.Errorf("%v are left", left)
	}
}

func TestMessageKeptForAConsumerStaysOutOfHistory(t *testing.T) {
	disk := vfs.NewMem()
	s := testkit.Must(Open(disk, "store", quiet))
	defer func() { _ = s.Close() }()
	write(s, func(b *Batch) {
		b.SetMembers(member.Shared, member.Table{})
		for _, name := range []subject.Subject{"/hole", "/hole", "/hole", "/folded", "/refilled"} {
			b.Append(&message.Message{Subject: name}, 0, 0)
			b.Pin(b.state.Head)
		}
		b.TrimMessages([]uint64{2}, 0)
		b.TrimSubject("/folded", 9)
		b.TrimSubject("/refilled", 9)
		b.FoldMarks(entry.Fold{Match: "/*", Subjects: []subject.Subject{"/folded", "/refilled"}})
		b.Append(&message.Message{Subject: "/refilled"}, 0, 0)
	})
	for range 2 {
		var found []uint64
		testkit.Must(s.Scan(0, 6, func(m *message.Message) bool {
			if !s.Trimmed(m) {
				found = append(found, m.Seq)
			}
			return true
		}))
		if want := []uint64{1, 3, 6}; !slices.Equal(found, want) || s.State().Kept != 3 {
			t.Errorf("history has %v, want %v; %d are kept", found, want, s.State().Kept)
		}
		testkit.Must(0, s.Close())
		s = testkit.Must(Open(disk, "store", quiet))
	}
	state := write(s, func(b *Batch) {
		for seq := range uint64(5) {
			b.Unpin(seq + 1)
		}
	})
	if state.Kept != 0 {
		t.Errorf("%d are kept for nobody", state.Kept)
	}
}

// There are more marks and floors than one round of a search takes in.
func TestGapIsFoundAmongManyMarksAndFloors(t *testing.T) {
	const tenants = 3 * lockEffort
	disk := vfs.NewMem()
	s := testkit.Must(Open(disk, "store", quiet))
	folds := []entry.Fold{{Match: "/**", Except: subject.Set{"/m/**", "/t/*/**"}, Subjects: []subject.Subject{"/other"}}}
	write(s, func(b *Batch) {
		add := func(name subject.Subject) {
			b.Append(&message.Message{Subject: name}, 0, 0)
			b.TrimSubject(name, b.state.Head)
		}
		for i := range tenants {
			name := subject.Subject(fmt.Sprint("/t/", i, "/a"))
			add(name)
			add(subject.Subject(fmt.Sprint("/m/", i, "/", i)))
			folds = append(folds, entry.Fold{Match: subject.Pattern(fmt.Sprint("/t/", i, "/*")), Subjects: []subject.Subject{name}})
		}
		add("/other")
		for _, fold := range folds {
			b.FoldMarks(fold)
		}
	})
	testkit.Must(0, s.Close())
	s = testkit.Must(Open(disk, "store", quiet))
	defer s.Close()

	last := subject.Pattern(fmt.Sprint(tenants - 1))
	for _, c := range []struct {
		pattern subject.Pattern
		after   uint64
		want    bool
	}{
		{"/t/5/**", 10, true}, {"/t/5/**", 11, false}, {"/t/5/b", 10, true}, {"/t/5/b/c", 0, false}, {"/t/new/**", 0, false},
		{"/t/*/b", 2*tenants - 2, true}, {"/t/*/b", 2*tenants - 1, false}, {"/t/*/b/c", 0, false},
		{"/m/*/" + last, 0, true}, {"/m/*/999", 0, true}, {"/m/*/none", 0, false}, {"/m/" + last + "/*", 0, true}, {"/m/5/*", 12, false},
		{"/else", 2 * tenants, true}, {"/else", 2*tenants + 1, false},
	} {
		if got := s.Gap(subject.Set{c.pattern}, c.after, 0); got != c.want {
			t.Errorf("a gap in %s after %d: %t", c.pattern, c.after, got)
		}
	}
	if s.Gap(subject.Set{"/**"}, 0, s.State().Trims) || s.EmptySubjects() != tenants {
		t.Errorf("an earlier trim counts as a gap, or %d subjects are empty", s.EmptySubjects())
	}
}

func TestFloorsNearAPatternIncludeAllThatOverlapIt(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	pattern := func() (p subject.Pattern) {
		for range 1 + rng.IntN(3) {
			p += []subject.Pattern{"/a", "/ab", "/a!", "/b", "/*"}[rng.IntN(5)]
		}
		return p + []subject.Pattern{"", "", "/**"}[rng.IntN(3)]
	}
	var floors patternFloors
	for seq := range uint64(100) {
		floors.raise(patternFloor{match: pattern(), mark: mark{seq: seq + 1}})
	}
	for range 300 {
		p, near := pattern(), map[*patternFloor]bool{}
		floors.near("", string(p), func(f *patternFloor) bool {
			near[f] = true
			return true
		})
		for _, f := range floors.bySeq.Values() {
			if f.match.Overlaps(p) && !near[f] {
				t.Fatalf("%s is not near %s", f.match, p)
			}
		}
	}
}
