// Package model is a seeded random test of the seven promises in docs/delivery.md, and of consumers.
//
// A driver publishes, deletes, subscribes, cuts, stalls and restarts at random, and
// writes what was acknowledged into a ledger. Subscribers run beside it and record every
// frame. Afterwards one checker for each promise compares the records with the ledger.
// The seed fixes the driver's choices; the scheduling of the rest is the machine's.
package model

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// The settings that a [Target] must have. They are small, so that a short run trims
// history in every way and leaves stalled subscribers behind.
const (
	TailBytes       = 64 << 10
	HistoryBytes    = 1500 << 10
	LimitedPattern  = "/b/*"
	LimitedMessages = 8
	BudgetBytes     = 100 << 10 // of each of the Budgets
)

// Budgets are the matches of the target's budgets.
var Budgets = []subject.Pattern{"/a/{tenant}/**", "/c/**"}

// tenants are those that they make of the subjects.
var tenants = subject.Set{"/a/3/**", "/c/**"}

// A Target is the server, or the servers, under test.
type Target interface {
	// URL returns the present address of one node, chosen by any number. It is called from many goroutines.
	URL(choice int) string
	// Token returns a token that may subscribe and publish to the given patterns.
	Token(user string, patterns ...subject.Pattern) string
	// WorkerToken returns a token that may work for one consumer.
	WorkerToken(user, consumer string) string
	// AdminToken returns a token that may do everything.
	AdminToken() string
	// Restart stops a node and returns once it serves again. It reports whether the node
	// lost power, which may take back the standard messages of the last moments.
	// A target that fakes this by copying its disk calls dying first: what the node says
	// between the copy and its stop must reach no worker.
	Restart(rng *rand.Rand, dying func()) (lostPower bool)
	// Settle returns once every node has applied all that was acknowledged.
	Settle()
}

var (
	subjects = []subject.Subject{"/a/1", "/a/2", "/a/3/x", "/a/é %#", "/b/1", "/b/2", "/c/1", "/c/2/x"}
	// What subscribers ask for, and are granted.
	selections = []subject.Set{{"/**"}, {"/a/**"}, {"/a/*", "/*/1"}, {"/b/*"}, {"/b/1"}, {"/a/1", "/c/1"}, {"/*/*/x"}}
)

// A run is one seed.
type run struct {
	t      *testing.T
	target Target
	rng    *rand.Rand
	root   string // a token for everything

	ledger      ledger
	subscribers []*subscriber
	busy        *Shift
	keyed       []attempt // batches that can be repeated

	// How many of the ledger's events subscribers may have seen, and how many are sure to be applied.
	begun, settled atomic.Int64

	// What the driver saw, for the checkers.
	listings []listing
	repeats  []repeat
	refusals []refusal
	frozen   frozenReader
}

// Run makes so many random steps against target, and checks the promises.
func Run(t *testing.T, target Target, seed uint64, steps int) {
	t.Logf("repeat with SEED=%d", seed)
	r := &run{t: t, target: target, rng: rand.New(rand.NewPCG(seed, 0)), root: target.Token("root", "/**")}
	r.ledger.floors = map[uint64]uint64{}
	defer r.stopSubscribers()

	r.defineConsumers()
	r.busy = r.startShift("busy", seed)
	for range steps {
		r.step()
	}
	r.overtakeCatchUps()
	r.freezeOneAndFlood()
	r.finish()
	r.stopSubscribers()

	for _, promise := range []struct {
		name  string
		check func(*testing.T)
	}{
		{"durable", r.checkDurable},
		{"ordered", r.checkOrdered},
		{"forward", r.checkForward},
		{"resumable", r.checkResumable},
		{"current", r.checkCurrent},
		{"once", r.checkOnce},
		{"isolated", r.checkIsolated},
		{"scoped", r.checkScoped},
	} {
		t.Run(promise.name, promise.check)
	}
	t.Run("consumed", func(t *testing.T) { r.checkConsumed(t, r.busy, r.startShift("absent", seed)) })
	t.Log(r.summary())
}

func (r *run) api(token string) testkit.API {
	return testkit.API{T: r.t, URL: r.target.URL(r.rng.IntN(1 << 20)), Token: token}
}

func pick[T any](rng *rand.Rand, from []T) T {
	return from[rng.IntN(len(from))]
}
