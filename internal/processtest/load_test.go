//go:build unix

package processtest

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit/traffic"
)

// The kinds of client in load.js, which has one of each for every node.
const sdkSubscriber, sdkPublisher, httpPublisher = "SDK subscriber", "SDK publisher", "HTTP publisher"

// A load is SDK publishers and subscribers, and a keyless HTTP publisher, on every node.
// A broken promise fails the test at once.
type load struct {
	t       *testing.T
	nodes   []*node
	script  *script
	ledger  *traffic.Ledger
	clients map[string][]*traffic.Client // by kind
	settled sync.Map                     // has the subscribers that have been live, and the publishers that are done
}

func startLoad(nodes ...*node) *load {
	l := startSubscribers(20*time.Millisecond, 1, nodes)
	l.startPublishers()
	return l
}

// startSubscribers returns a load once those are live. Each of its publishers will send a burst at each beat.
func startSubscribers(beat time.Duration, burst int, nodes []*node) *load {
	t := nodes[0].t
	l := &load{t: t, nodes: nodes, ledger: traffic.NewLedger(func(violation string) { t.Error(violation) }), clients: map[string][]*traffic.Client{}}
	args := []string{filepath.Join("test", "load.js"), fmt.Sprint(beat.Milliseconds()), fmt.Sprint(burst), nodes[0].Token}
	for _, n := range nodes {
		args = append(args, n.API.URL)
		l.clients[sdkSubscriber] = append(l.clients[sdkSubscriber], l.ledger.Reader(sdkSubscriber))
		for _, kind := range []string{sdkPublisher, httpPublisher} {
			l.clients[kind] = append(l.clients[kind], l.ledger.Publisher(kind))
		}
	}
	l.script = startProgram(t, "node", args...)
	var recording sync.WaitGroup
	recording.Go(l.record)
	t.Cleanup(recording.Wait)
	l.await(l.haveSettled(sdkSubscriber))
	return l
}

// record tells the ledger what the script prints.
func (l *load) record() {
	for lines := l.script.lines; lines.Scan() && l.t.Context().Err() == nil; {
		var line struct {
			Kind, Event, Problem string
			Index                int
			traffic.Message
		}
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			l.t.Errorf("load.js said %q: %v", lines.Text(), err)
			continue
		}
		switch client := l.clients[line.Kind][line.Index]; line.Event {
		case "connected":
			client.Connected()
		case "acknowledged":
			client.Acknowledged(line.Message)
		case "received":
			client.Received(line.Message)
		case "settled":
			l.settled.Store(client, true)
		default:
			client.Violation("%s", line.Problem)
		}
	}
}

func (l *load) tell(command string) {
	_, err := fmt.Fprintln(l.script.input, command)
	must(l.t, err)
}

func (l *load) startPublishers() {
	l.tell("start")
}

func (l *load) haveSettled(kind string) traffic.Goal {
	return func() error {
		for _, client := range l.clients[kind] {
			if _, settled := l.settled.Load(client); !settled {
				return fmt.Errorf("an %s waits for an answer", kind)
			}
		}
		return nil
	}
}

// await waits for each goal. It ends the test as soon as that has failed, so that the logs end near the cause.
func (l *load) await(goals ...traffic.Goal) {
	l.t.Helper()
	for _, goal := range goals {
		for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
			if l.t.Failed() {
				l.t.FailNow()
			}
			missing := goal()
			if missing == nil {
				break
			}
			if time.Now().After(deadline) {
				l.t.Fatalf("gave up waiting: %v", missing)
			}
		}
	}
}

// awaitProgress waits until a node is ready and has applied some more of the load.
func (l *load) awaitProgress(n *node) {
	l.t.Helper()
	const messages = 100
	from := n.memberAt(n).Seq
	eventually(l.t, n.Name+" applies more of the load", func() bool {
		m := n.memberAt(n)
		return m.State == "ready" && m.Seq >= from+messages
	})
}

// stopPublishers waits until every SDK publish is acknowledged.
func (l *load) stopPublishers() {
	l.t.Helper()
	l.tell("stop")
	l.await(l.haveSettled(sdkPublisher), l.haveSettled(httpPublisher))
}

// finish ends the load, and fails the test unless all that was acknowledged
// has reached every subscriber once and in order, and is once in the history of every node.
func (l *load) finish() {
	l.t.Helper()
	l.stopPublishers()
	l.await(l.ledger.Delivered())
	awaitReady(l.nodes...)
	history := l.ledger.Reader("history")
	for _, f := range wantEqual(l.nodes[0], l.nodes[1:]...) {
		history.Received(traffic.Parse(f.Subject, f.Data, f.Seq))
	}
	must(l.t, l.ledger.Delivered()())
	for kind, clients := range l.clients {
		if !slices.ContainsFunc(clients, func(c *traffic.Client) bool { return c.Messages() > 0 }) {
			l.t.Errorf("no %s has had a message", kind)
		}
	}
	l.t.Logf("\n%s", l.ledger.Summary())
}
