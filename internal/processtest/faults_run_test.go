//go:build unix

package processtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/model"
	"github.com/tidegate/tidegate/internal/testkit/rig"
	"github.com/tidegate/tidegate/internal/testkit/traffic"
)

// faultSettings keep the stream and the stores to some minutes of the load. So the rounds of a long run
// do not get slower, and they meet retention at work, and wiped nodes that need a checkpoint.
var faultSettings = rig.Settings{
	"cluster.timeout": "5s", "heartbeat": "1s", "pprof": true,
	"cluster.max_bytes": "16MiB", "limits.batch_bytes": "1MiB",
	"history.max_bytes": "4MiB", "history.report_bytes": "4MiB", "history.idempotency_window": "15m",
}

// burst returns how many messages each publisher sends at a beat. The race detector makes the nodes several times slower.
func burst() int {
	if detectsRaces() {
		return 1
	}
	return 4
}

// burstLasts is about how long it takes until a burst is delivered and settled. A fault strikes within that time.
const burstLasts = 60 * time.Millisecond

// A faultRun has every kind of client at work on three nodes, while a test harms them round by round.
type faultRun struct {
	*load
	rng       *rand.Rand
	crowd     *traffic.Crowd
	shift     *model.Shift
	histories []*historyReader

	began     time.Time
	inflicted map[string]int // by victim and fault
}

// startFaultRun starts the nodes and their clients.
func startFaultRun(seed uint64, nodes threeNodes) *faultRun {
	t := nodes[0].t
	var targets []traffic.Node
	for _, n := range nodes {
		address, err := rig.FreeAddr()
		must(t, err)
		n.Settings["mqtt.listen"] = address
		targets = append(targets, traffic.Node{API: n.API, MQTTURL: "mqtt://" + address})
	}
	t.Cleanup(func() {
		if t.Failed() {
			keepEvidence(nodes)
		}
	})
	start(nodes[:]...)
	nodes[0].Define("all", "/load/**", obj{"ack_timeout_ms": 2000, "max_attempts": 1000, "max_in_flight": 500, "backoff": obj{"max_ms": 100}})

	r := &faultRun{load: startSubscribers(traffic.Beat, burst(), nodes[:]), rng: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), inflicted: map[string]int{}}
	t.Cleanup(r.summarize)
	r.shift = model.StartShift(t, model.Job{Consumer: "all", Token: nodes[0].Token, URL: nodes.URL, Mishaps: 2}, 3, seed)
	r.crowd = traffic.StartCrowd(t, r.ledger, targets, burst(), seed)
	for _, n := range nodes {
		r.histories = append(r.histories, &historyReader{node: n, client: r.ledger.Reader("history of a node")})
	}
	r.await(r.crowd.Settled)
	r.startPublishers()
	r.crowd.StartPublishers()
	r.awaitClients()
	return r
}

// turns returns the faults in a random order, in which each has its turn before any is repeated.
func (r *faultRun) turns() (next func() fault) {
	var order []int
	return func() fault {
		if len(order) == 0 {
			order = r.rng.Perm(len(faults))
		}
		f := faults[order[0]]
		order = order[1:]
		return f
	}
}

// round harms the victims, and repairs them only once the clients have carried on without them.
// It ends when the cluster is whole, since a fault before that would be more than three replicas are meant to bear.
func (r *faultRun) round(number int, awaitWhole func(), blows ...blow) {
	r.t.Helper()
	time.Sleep(traffic.UntilBeat() + time.Duration(r.rng.Int64N(int64(burstLasts))))
	began := time.Now()
	var repairs []func()
	for _, b := range blows {
		r.t.Logf("%s round %d: %s, a %s, is %s", time.Now().Format("15:04:05.000"), number, b.victim.Name, b.victim.role, b.fault.name)
		r.inflicted[b.victim.role+" "+b.fault.name]++
		repairs = append(repairs, b.fault.inflict(r.t, b.victim))
	}
	r.awaitClients()
	carriedOn := time.Now()
	for _, i := range r.rng.Perm(len(repairs)) {
		repairs[i]()
	}
	awaitWhole()
	whole := time.Now()
	r.check()
	awaitWhole() // what the nodes said the first time may have been from before the fault
	r.t.Logf("the clients carried on in %.1f s, the repair took %.1f s, and the check %.1f s",
		carriedOn.Sub(began).Seconds(), whole.Sub(carriedOn).Seconds(), time.Since(whole).Seconds())
}

// awaitClients waits until every kind of client has handled new messages. Each gRPC and MQTT client must do so, wherever it was.
func (r *faultRun) awaitClients() {
	r.t.Helper()
	r.await(r.progress(burst() + 1)...) // which for a subscriber may have been on their way before
	r.await(r.progress(1)...)
}

func (r *faultRun) progress(messages int) []traffic.Goal {
	from := r.shift.Deliveries()
	goals := []traffic.Goal{func() error {
		if r.shift.Deliveries() < from+messages {
			return errors.New("the consumer's workers get no more messages")
		}
		return nil
	}}
	for _, kind := range r.clients {
		goals = append(goals, traffic.Progress(messages*len(kind), kind...))
	}
	for _, client := range r.crowd.Clients() {
		goals = append(goals, traffic.Progress(messages, client))
	}
	return goals
}

// check waits until every subscriber, and the history of every node, has all that has been acknowledged.
func (r *faultRun) check() {
	r.t.Helper()
	delivered := r.ledger.Delivered()
	for _, h := range r.histories {
		r.await(h.readOn)
	}
	r.await(delivered)
	const unsettled = 20_000 // minutes of the load, where a redelivery takes seconds
	must(r.t, r.shift.Review(unsettled))
}

func (r *faultRun) finish() {
	r.t.Helper()
	r.crowd.StopPublishers()
	r.stopPublishers()
	r.await(r.crowd.Settled)
	r.check()
	r.shift.Finish(r.t, r.nodes[0].API, testkit.Counts{Acked: r.histories[0].client.Messages()})
	wantEqual(r.nodes[0], r.nodes[1:]...)
}

func (r *faultRun) summarize() {
	var lines strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(r.inflicted)) {
		fmt.Fprintf(&lines, "%-24s %8d\n", name, r.inflicted[name])
		total += r.inflicted[name]
	}
	r.t.Logf("%d faults in %s:\n%s\n%s", total, time.Since(r.began).Round(time.Second), &lines, r.ledger.Summary())
}

// A historyReader reads each part of a node's history once.
type historyReader struct {
	node   *node
	client *traffic.Client
	cursor string
}

// readOn is a [traffic.Goal], since a node that is ready may yet have to join again.
func (h *historyReader) readOn() error {
	for {
		page, err := h.node.Try(http.MethodGet, "/v1/history/load/**?cursor="+h.cursor, nil)
		if err != nil || page.Status == http.StatusServiceUnavailable {
			return fmt.Errorf("%s does not give its history: %s", h.node.Name, cmp.Or(page.Raw, fmt.Sprint(err)))
		}
		if page.Status != http.StatusOK {
			h.node.t.Fatalf("the history of %s after %s: status %d: %s", h.node.Name, h.cursor, page.Status, page.Frame)
		}
		for _, f := range page.Messages {
			h.client.Received(traffic.Parse(f.Subject, f.Data, f.Seq))
		}
		h.cursor = page.Cursor
		if !page.More {
			return nil
		}
	}
}

// keepEvidence saves the nodes' goroutines, and the log of every process, where they outlast the test.
func keepEvidence(nodes threeNodes) {
	t := nodes[0].t
	dir, err := os.MkdirTemp("", "tidegate-faults-") // the test's own folders are removed
	must(t, err)
	t.Logf("the whole logs are in %s", dir)
	logs, err := filepath.Glob(filepath.Join(nodes[0].Dir, "..", "*", filepath.Base(nodes[0].LogFile())))
	must(t, err)
	for _, log := range logs {
		must(t, os.Link(log, filepath.Join(dir, filepath.Base(filepath.Dir(log))+".log")))
	}
	for _, n := range nodes {
		if n.Running() {
			n.Resume()
			stacks, _ := n.Try(http.MethodGet, "/v1/admin/pprof/goroutine?debug=2", nil) // empty if it does not answer
			must(t, os.WriteFile(filepath.Join(dir, n.Name+".goroutines"), []byte(stacks.Raw), 0o600))
		}
	}
}
