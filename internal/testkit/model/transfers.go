package model

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// Transfers passes numbered transfers through workers that book each one with its ack, while
// workers die and nodes are restarted. Each must be booked exactly once, except for
// one that always fails, which must end as the only dead letter.
func Transfers(t *testing.T, target Target, seed uint64) {
	const (
		rounds, perRound = 10, 1000
		total            = rounds * perRound
		poison           = 7
		maxAttempts      = 25 // more than bad luck can use up
	)
	t.Logf("repeat with SEED=%d", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	admin := func() testkit.API {
		return testkit.API{T: t, URL: target.URL(rng.IntN(1 << 20)), Token: target.AdminToken()}
	}

	admin().Define("books", "/transfers/*", testkit.JSON{
		"ack_timeout_ms": 2000, "max_attempts": maxAttempts, "max_in_flight": 200, "backoff": testkit.JSON{"initial_ms": 10, "max_ms": 100},
	})
	shift := StartShift(t, Job{
		Consumer: "books", Token: target.AdminToken(), URL: target.URL, Mishaps: 2,
		Output: func(f testkit.Frame) ([]testkit.JSON, bool) {
			return []testkit.JSON{{"subject": "/booked", "data": f.Data}}, string(f.Data) != strconv.Itoa(poison)
		},
	}, 4, seed)

	for round := range rounds {
		batch := make([]testkit.JSON, perRound)
		for i := range batch {
			batch[i] = testkit.JSON{"subject": fmt.Sprint("/transfers/", i%20), "data": round*perRound + i}
		}
		admin().Batch(batch...)
		testkit.Eventually(t, "the workers are in the thick of it", func() bool { return admin().Counts("books").Acked > round*perRound })
		if round%2 == 0 {
			shift.restart(target, rng)
		}
	}
	shift.Finish(t, admin(), testkit.Counts{Acked: total - 1, DeadLetters: 1})

	booked := map[string]int{strconv.Itoa(poison): 1}
	for _, f := range admin().History("/booked") {
		booked[string(f.Data)]++
	}
	for i := range total {
		n := booked[strconv.Itoa(i)]
		if n != 1 {
			t.Fatalf("transfer %d has %d outcomes", i, n)
		}
	}
	dead := admin().DeadLetters("books")[0]
	if string(dead.Message.Data) != strconv.Itoa(poison) || dead.Attempts != maxAttempts {
		t.Errorf("the dead letter is %+v", dead)
	}
}
