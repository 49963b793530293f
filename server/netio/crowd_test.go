package netio

import "testing"

func TestOnlyThoseBesideACrowdAreWrittenFirst(t *testing.T) {
	cases := map[string]struct {
		payer func(i int) int
		first int
	}{
		"one payer":             {func(int) int { return 1 }, 0},
		"all different":         {func(i int) int { return i }, 0},
		"two alike":             {func(i int) int { return i % 2 }, 0},
		"one beside a crowd":    {func(i int) int { return i % 100 / 99 }, 100},
		"a crowd that has gone": {func(i int) int { return max(i, 1000) }, 48},
	}
	for name, c := range cases {
		var seen crowd
		first := 0
		for i := range 10_000 {
			if seen.outside(uint32(c.payer(i))) {
				first++
			}
		}
		if first != c.first {
			t.Errorf("%s: %d went first, want %d", name, first, c.first)
		}
	}
}
