package subject

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableAgreesWithAMapAsItGrowsAndShrinks(t *testing.T) {
	const names = 6 * maxRun
	random := rand.New(rand.NewPCG(1, 2))
	var table Table[int]
	model := map[Subject]int{}
	nameOf := func(n int) Subject { return Subject(fmt.Sprintf("/s/%04d", n)) }

	for round, setPercent := range []int{100, 50, 2, 90, 0, 0, 0, 100} {
		for step := range 2 * names {
			name := nameOf(random.IntN(names))
			if round == 0 {
				name = nameOf(step / 3) // in order, as from a store
			}
			if random.IntN(100) >= setPercent {
				table.Delete(name)
				delete(model, name)
				continue
			}
			if old := table.Set(name, step); old != model[name] {
				t.Fatalf("round %d: %s had %d, want %d", round, name, old, model[name])
			}
			model[name] = step
		}

		for n := range names {
			want, there := model[nameOf(n)]
			if got, ok := table.Get(nameOf(n)); got != want || ok != there {
				t.Fatalf("round %d: %s has %d, %t, want %d, %t", round, nameOf(n), got, ok, want, there)
			}
		}
		var walked []Subject
		for after, done := Subject(""), false; !done; {
			after, done = table.Walk(Set{"/**"}, after, math.MaxInt, func(s Subject, _ int) bool {
				walked = append(walked, s)
				return random.IntN(100) > 0
			})
		}
		if !slices.Equal(walked, slices.Sorted(maps.Keys(model))) || table.Len() != len(model) {
			t.Fatalf("round %d: a walk finds %d of %d subjects, or in another order; want %d", round, len(walked), table.Len(), len(model))
		}
		if runs := len(table.inOrder.runs); runs > 1+len(model)/(maxRun/4) || table.rows.highest > names {
			t.Fatalf("round %d: %d subjects take %d runs and %d rows", round, len(model), runs, table.rows.highest)
		}
	}
}
