//go:build unix

package processtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/model"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// A victim is a node or a NATS server.
type victim struct {
	*rig.Process
	start func() error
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

// Each round harms one node and one NATS server, mostly the stream's leader, and repairs
// them only once the rest have carried on without them. FAULT_ROUNDS sets how many there are.
func TestNothingIsLostUnderRandomFaults(t *testing.T) {
	needSDK(t)
	t.Parallel()
	rounds, err := strconv.Atoi(os.Getenv("FAULT_ROUNDS"))
	if err != nil {
		rounds = len(faults)
	}
	for _, seed := range testkit.Seeds(1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newClusterOn(t, rig.NATSOptions{Linked: true}, rig.Settings{"cluster.timeout": "5s", "heartbeat": "1s"})
			t.Logf("repeat with SEED=%d FAULT_ROUNDS=%d", seed, rounds)
			rng := rand.New(rand.NewPCG(seed, 0))
			x, y, z := c.three()
			x.Define("all", "/load/**", obj{"ack_timeout_ms": 2000, "max_attempts": 1000, "max_in_flight": 500, "backoff": obj{"max_ms": 100}})
			shift := model.StartShift(t, model.Job{Consumer: "all", Token: x.Token, URL: threeNodes{x, y, z}.URL, Mishaps: 2}, 3, seed)
			l := startLoad(x, y, z)

			// Every fault has its turn on both kinds of process before any is repeated.
			var ofNodes, ofServers []int
			for round := range rounds {
				turn := round % len(faults)
				if turn == 0 {
					ofNodes, ofServers = rng.Perm(len(faults)), rng.Perm(len(faults))
				}
				faultRound(c, l, rng, faults[ofNodes[turn]], faults[ofServers[turn]])
			}
			l.finish()
			shift.Finish(t, x.API, testkit.Counts{Acked: len(x.History("/load/**"))})
		})
	}
}

func faultRound(c *cluster, l load, rng *rand.Rand, ofNode, ofServer fault) {
	t, began := c.t, time.Now()
	order := rng.Perm(len(l.nodes))
	n, survivor := l.nodes[order[0]], l.nodes[order[1]]
	server, role := c.leader(), "leader"
	if rng.IntN(3) == 0 {
		server, role = c.nats[(slices.Index(c.nats, server)+1)%len(c.nats)], "follower"
	}

	t.Logf("%s %s is %s, and the %s %s is %s", began.Format(time.TimeOnly), n.Name, ofNode.name, role, server.Name, ofServer.name)
	repairs := []func(){ofServer.inflict(t, victim{&server.Process, server.Start}), ofNode.inflict(t, victim{&n.Process, n.Start})}
	l.awaitProgress(survivor)
	for _, i := range rng.Perm(len(repairs)) {
		repairs[i]()
	}

	// A second fault before this would be more than three replicas are meant to bear.
	must(t, c.nats.AwaitReady(patiently(t)))
	awaitReady(l.nodes...)
}
