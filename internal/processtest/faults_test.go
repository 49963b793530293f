//go:build unix

package processtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// A victim is a node or a NATS server.
type victim struct {
	*rig.Process
	start func() error
	role  string
}

// A blow is one fault of one victim.
type blow struct {
	victim victim
	fault  fault
}

// A fault does harm, and returns what undoes it.
type fault struct {
	name    string
	inflict func(*testing.T, victim) (repair func())
}

var faults = []fault{
	{"killed", func(t *testing.T, v victim) func() {
		v.Kill()
		return func() { must(t, v.start()) }
	}},
	{"restarted", func(t *testing.T, v victim) func() {
		must(t, v.Stop(patiently(t)))
		return func() { must(t, v.start()) }
	}},
	{"wiped", func(t *testing.T, v victim) func() {
		must(t, v.Wipe())
		return func() { must(t, v.start()) }
	}},
	{"paused", func(_ *testing.T, v victim) func() {
		v.Pause()
		return v.Resume
	}},
	{"cut off", func(_ *testing.T, v victim) func() {
		v.CutOff()
		return v.Heal
	}},
	{"frozen out", func(_ *testing.T, v victim) func() {
		v.Freeze()
		return v.Heal
	}},
}

// Each round harms one node, and with it a replica of the stream: mostly the leader.
func TestNothingIsLostUnderRandomFaults(t *testing.T) {
	forEachFaultRun(t, len(faults), func(t *testing.T, seed uint64, rounds int) {
		c := newRig(t, []rig.Settings{faultSettings})
		nodes := threeNodes(c.addPeers(3))
		voters := processesOf(nodes[:])
		r := startFaultRun(seed, nodes)
		next, awaitWhole := r.turns(), func() { must(t, voters.AwaitWhole(patiently(t))) }
		awaitWhole()
		for round := range rounds {
			leader, err := voters.Leader(patiently(t))
			must(t, err)
			n, role := leaderMostly(r.rng, round, voters, leader)
			r.round(round+1, awaitWhole, blow{victim{&n.Process, n.Start, role}, next()})
		}
		r.finish()
	})
}

// Each round harms one node and one NATS server, mostly the stream's leader.
func TestNothingIsLostUnderRandomFaultsWithExternalNATS(t *testing.T) {
	forEachFaultRun(t, 1, func(t *testing.T, seed uint64, rounds int) {
		c := newClusterOn(t, rig.NATSOptions{Linked: true}, faultSettings)
		r := startFaultRun(seed, threeNodes{c.add(), c.add(), c.add()})
		ofNode, ofServer := r.turns(), r.turns()
		awaitWhole := func() {
			must(t, c.nats.AwaitReady(patiently(t)))
			awaitReady(r.nodes...)
		}
		for round := range rounds {
			n := r.nodes[r.rng.IntN(len(r.nodes))]
			server, role := leaderMostly(r.rng, round, c.nats, c.leader())
			r.round(round+1, awaitWhole,
				blow{victim{&server.Process, server.Start, "NATS " + role}, ofServer()},
				blow{victim{&n.Process, n.Start, "node"}, ofNode()})
		}
		r.finish()
	})
}

// forEachFaultRun makes a run for each seed. FAULT_ROUNDS sets how many rounds it has.
func forEachFaultRun(t *testing.T, usualRounds int, run func(t *testing.T, seed uint64, rounds int)) {
	needSDK(t)
	t.Parallel()
	rounds, err := strconv.Atoi(os.Getenv("FAULT_ROUNDS"))
	if err != nil {
		rounds = usualRounds
	}
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Logf("repeat with SEED=%d FAULT_ROUNDS=%d", seed, rounds)
			run(t, seed, rounds)
		})
	}
}

// leaderMostly returns the leader or, in every fourth round, a follower.
func leaderMostly[P comparable](rng *rand.Rand, round int, all []P, leader P) (chosen P, role string) {
	if round%4 < 3 {
		return leader, "leader"
	}
	return all[(slices.Index(all, leader)+1+rng.IntN(len(all)-1))%len(all)], "follower"
}
