package admit

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
)

func TestRateAllowsABurstAndThenOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, payer := newRate(func() int { return 3 }, 2, "things", "setting"), fair.Payer{Kind: fair.User, Name: "a"}
		expect := func(n int, allowed bool) {
			t.Helper()
			if err := r.allow(payer, n); (err == nil) != allowed {
				t.Fatalf("%d at %v: got %v", n, time.Since(r.start), err)
			}
		}
		for range 6 {
			expect(1, true)
		}
		expect(1, false)
		time.Sleep(time.Second / 3)
		expect(2, false)
		expect(1, true)

		expect(30, false)
		time.Sleep(2 * time.Second)
		expect(30, true)
		time.Sleep(8 * time.Second)
		expect(1, false)
		time.Sleep(time.Second / 3)
		expect(1, true)
	})
}

func TestRateRemembersOnlyThoseWhoOwe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, debtor := newRate(func() int { return 1000 }, 1, "things", "setting"), fair.Payer{Kind: fair.User, Name: "debtor"}
		_ = r.allow(debtor, 1_000_000)
		for i := range 10 * minPayers {
			_ = r.allow(fair.Payer{Kind: fair.User, Name: strconv.Itoa(i)}, 1)
			time.Sleep(time.Millisecond)
		}
		if len(r.paidOff) > minPayers {
			t.Errorf("it knows %d payers", len(r.paidOff))
		}
		if r.allow(debtor, 1) == nil {
			t.Error("a debt was forgotten")
		}
	})
}
