package fair

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

var greedy, other = Payer{User, "greedy"}, Payer{User, "other"}

func TestPayerWaitsOnlyForItsOwnTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, goOn := NewTurns(2), make(chan struct{})
		var working atomic.Int32
		for range 100 {
			go func() {
				turn := turns.Wait(greedy)
				defer turn.End()
				working.Add(1)
				<-goOn
			}()
		}
		if synctest.Wait(); working.Load() != 2 {
			t.Errorf("%d have a turn", working.Load())
		}
		turn := turns.Wait(other)
		turn.End()
		turn.End()

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := turns.Take(ctx, greedy); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		close(goOn)
		if synctest.Wait(); working.Load() != 100 || len(turns.lines) != 0 {
			t.Errorf("%d have had a turn, and %d lines are left", working.Load(), len(turns.lines))
		}
	})
}

func TestLedgerAgreesWithAListOfItsHoldings(t *testing.T) {
	type entry struct {
		Holding[int]
		payer  Payer
		pinned bool
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var l Ledger[int]
		var held []*entry // oldest first
		for step := range 2000 {
			if len(held) == 0 || random.IntN(4) == 0 {
				held = append(held, &entry{Holding: Holding[int]{Owner: step}, payer: Payer{User, string(rune('a' + random.IntN(6)))}})
				l.Add(&held[len(held)-1].Holding, held[len(held)-1].payer, 1)
			}
			switch e := held[random.IntN(len(held))]; random.IntN(8) {
			case 0:
				l.Pin(&e.Holding)
				e.pinned = true
			case 1, 2:
				l.Remove(&e.Holding)
			case 3:
				l.Reduce(&e.Holding, 1+random.Int64N(100))
			default:
				l.Add(&e.Holding, e.payer, 1+random.Int64N(100))
			}
			held = slices.DeleteFunc(held, func(e *entry) bool { return e.Amount() == 0 })

			want, total, most := map[Payer]int64{}, int64(0), int64(0)
			for _, e := range held {
				want[e.payer] += e.Amount()
				total, most = total+e.Amount(), max(most, want[e.payer])
			}
			oldest, amount := l.Heaviest()
			if got := maps.Collect(l.All()); !maps.Equal(got, want) || l.Total() != total || amount != most {
				t.Fatalf("seed %d, step %d: got %v with the most at %d, want %v", seed, step, got, amount, want)
			}
			first := slices.IndexFunc(held, func(e *entry) bool { return !e.pinned && e.account == l.byAmount[0] })
			if first < 0 && oldest != nil || first >= 0 && oldest != &held[first].Holding {
				t.Fatalf("seed %d, step %d: %+v is not the heaviest payer's oldest", seed, step, oldest)
			}
		}
	}
}

// fill takes for a payer until it is refused, as the owner of a reserve would.
func fill(r *Reserve, payer Payer, used *int64) (taken int64) {
	const limit = 8000
	for *used < limit*7/8 || r.Take(payer, 1, Stock{*used, limit, limit * 9 / 8}, *used < limit) || *used < limit {
		*used++
		taken++
	}
	return taken
}

func TestReserveLeavesEachPayerHalfOfWhatIsLeft(t *testing.T) {
	var r Reserve
	var used int64
	var got []int64
	for _, payer := range []Payer{greedy, other, greedy, {Address, "other"}, other} {
		got = append(got, fill(&r, payer, &used))
	}
	if want := []int64{8000, 500, 0, 250, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReserveForgetsWhatHasBeenFreed(t *testing.T) {
	var r Reserve
	var used int64
	fill(&r, other, &used)
	used = 0
	fill(&r, greedy, &used)
	if got := fill(&r, other, &used); got < 300 {
		t.Errorf("one who once filled it gets only %d", got)
	}
}

func TestOneHostIsOnePayer(t *testing.T) {
	at := func(text string) Payer { return At(netip.MustParseAddr(text)) }
	if at("2001:db8::1") != at("2001:db8::2") || at("2001:db8::1") == at("2001:db8:0:1::1") || at("192.0.2.1") == at("192.0.2.2") {
		t.Error("the payers are not by IPv4 address and IPv6 network")
	}
}
