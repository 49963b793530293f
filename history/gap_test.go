package history

import (
	"testing"

	"github.com/tidegate/tidegate/internal/subject"
)

func TestReaderWhoFoundNoGapNoticesEachLaterTrim(t *testing.T) {
	const subjects = 3 * lockEffort
	s, _ := devices(t, subjects)
	set := subject.Set{"/d/*/7"}
	trimOthers := func(n int, through uint64) State {
		return write(s, func(b *Batch) {
			for i := range n {
				if i%40 != 7 {
					b.TrimSubject(device(i), through)
				}
			}
		})
	}
	checked := trimOthers(subjects, subjects).Trims
	trimOthers(10, 2*subjects)
	looked := 0
	_, done := s.recent.search(checked, lockEffort, func(uint64) bool { looked++; return false })
	if !done || looked != 9 || s.Gap(set, 0, checked) {
		t.Errorf("after 9 trims of others, a search looks at %d, is done: %t, or finds a gap", looked, done)
	}

	own := write(s, func(b *Batch) { b.TrimSubject(device(47), subjects) }).Trims
	for _, others := range []int{0, 100, subjects} {
		trimOthers(others, 3*subjects)
		if !s.Gap(set, 47, checked) || s.Gap(set, 48, checked) || s.Gap(set, 47, own) {
			t.Errorf("after the trims of %d others, the answer is wrong", others)
		}
	}
}
