package view

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestWindowsThatOthersAddToAQueryAreTheirOwnCost(t *testing.T) {
	for _, limit := range []int{maxSharedRows, 2000} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, 1<<20, 512<<10)
			n.fill(2000)
			innocent := n.open(as("innocent", windowOf(`{}`, 0, 2, "n"))).readAll()
			var last *client
			for offset := range 200 {
				last = n.open(as("greedy", windowOf(`{}`, offset, limit, "n")))
				synctest.Wait()
			}
			innocent.wantRows(t, 2000, 0, 1)
			if held := n.Held(); held[innocent.payer] > 300<<10 || len(innocent.audience.windows) > maxSharedWindows || !n.budget.fits() {
				t.Errorf("with windows of %d rows, the innocent's query has %d of them, and the bills are %v", limit, len(innocent.audience.windows), held)
			}
			last.Close()
		})
	}
}

func TestViewerThatHasEndedKeepsNoTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 64<<10)
		c := n.open(windowOf(`{}`, 0, 5)).readAll()
		kept := weak.Make(n.all()[0].table)
		n.fill(2000)
		pass(time.Second)
		runtime.GC()
		if c.readAll().failure != "overloaded" || kept.Value() != nil {
			t.Errorf("after the error %q, the table is at %p", c.failure, kept.Value())
		}
	})
}

func TestQueryIsNotBuiltForAViewerThatHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 1<<20, 1<<30)
		n.fill(2000)
		n.mu.Lock() // it gets no turn meanwhile
		n.open(windowOf(`{"n":1}`, 0, 5)).Close()
		n.mu.Unlock()
		pass(2 * time.Second)
		if queries, bytes := n.Size(); queries != 1 || bytes > 2*queryBytes {
			t.Errorf("%d queries take %d bytes", queries, bytes)
		}
	})
}

func TestCostlyRowIsJudgedWithoutTheTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, 8<<20, 1<<30)
		list := func(last int) string { return fmt.Sprintf(`{"n":[%s%d]}`, strings.Repeat("1,", 20_000), last) }
		n.publish(value(0, list(7)), value(1, `{"n":7}`), value(2, list(8)))
		want := windowOf(`{"n":7}`, 0, 5)
		c := n.open(want)
		c.wantRows(t, 2, 0, 1)
		n.publish(value(0, list(8)), value(2, list(7)))
		pass(2 * minPeriod)
		c.wantRows(t, 2, 1, 2)

		table := testkit.Must(newTable(n.hub, want.Patterns, fair.Payer{}, &n.budget))
		defer table.close()
		r := ranking{matcher: newMatcher(table, want.Where, want.Window.Order)}
		if !table.advance() || r.catchUp(time.Now().Add(time.Hour)) || r.costly == nil {
			t.Error("it was judged under the lock")
		}
	})
}
