package view

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/testkit"
)

// In a bubble no step runs out of time, so this one interrupts a ranking by hand.
func TestRankingThatIsInterruptedAfterEachRowEndsRight(t *testing.T) {
	for _, seed := range testkit.Seeds(2) {
		t.Logf("repeat with SEED=%d", seed)
		synctest.Test(t, func(t *testing.T) { interruptAtRandom(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func interruptAtRandom(t *testing.T, random *rand.Rand) {
	const number = 4
	s := &shop{node: newNode(t, 1<<20, 1<<30), random: random, orders: make([]*order, 12)}
	want := windowOf(`{"tier":{"$lt":3}}`, 0, 0, questions[number].orderBy...)
	table := testkit.Must(newTable(s.hub, want.Patterns, fair.Payer{}, &s.budget))
	defer table.close()
	r := ranking{matcher: newMatcher(table, want.Where, want.Window.Order)}

	for range 100 {
		for changes := 30; !table.advance() || !r.catchUp(time.Now()) || changes > 0; changes-- {
			if changes > 0 {
				s.change(1)
			}
		}
		all := span{0, len(s.orders)}
		r.prepare(all)()
		matching := slices.DeleteFunc(slices.Clone(s.orders), func(o *order) bool { return o == nil || o.tier >= 3 })
		slices.SortFunc(matching, questions[number].compareRows)
		if !slices.EqualFunc(r.ranks(all), matching, func(e entry, o *order) bool { return string(e.message.Document()) == o.text }) {
			t.Fatalf("got %d rows of %d, or in another order", len(r.ranks(all)), len(matching))
		}
	}
}
