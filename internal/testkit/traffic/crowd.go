package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// Beat is how often publishers send a burst, all at the same times by the clock. Their messages then share
// writes, which costs less than an even flow, and a fault can be timed to meet them on their way.
const Beat = 500 * time.Millisecond

const mostUnanswered = 50

// UntilBeat returns the time until the next.
func UntilBeat() time.Duration {
	return Beat - time.Duration(time.Now().UnixNano())%Beat
}

// A Node is where clients reach one.
type Node struct {
	API     testkit.API // with a token for all of /load/**
	MQTTURL string
}

// A Crowd is gRPC and MQTT clients that publish under /load, and read all of it.
// Each goes to another node when its own fails it, and now and then for no reason.
type Crowd struct {
	ledger *Ledger
	nodes  []Node
	burst  int
	seed   uint64

	ctx      context.Context
	running  sync.WaitGroup
	clients  []*Client
	waiting  atomic.Int32 // subscribers that have yet to subscribe, or publishers that have yet to finish
	stopping atomic.Bool
}

// StartCrowd starts the subscribers. All clients end with the test.
func StartCrowd(t *testing.T, ledger *Ledger, nodes []Node, burst int, seed uint64) *Crowd {
	c := &Crowd{ledger: ledger, nodes: nodes, burst: burst, seed: seed, ctx: t.Context()}
	t.Cleanup(c.running.Wait)
	for range nodes {
		c.start(ledger.Reader("gRPC subscriber"), new(grpcSubscriber).visit)
	}
	for _, s := range mqttSessions("subscriber") {
		c.start(ledger.Reader(s.kind), (&mqttSubscriber{mqttSession: s, held: map[uint16]Message{}}).visit)
	}
	return c
}

// StartPublishers is for when the subscribers have [Crowd.Settled].
func (c *Crowd) StartPublishers() {
	for i := range c.nodes {
		c.start(c.ledger.Publisher("gRPC publisher"), (&grpcPublisher{outbox{subject: fmt.Sprint("/load/grpc/", i)}}).visit)
	}
	for _, s := range mqttSessions("publisher") {
		c.start(c.ledger.Publisher(s.kind), (&mqttPublisher{mqttSession: s, outbox: outbox{subject: "/load/mqtt/" + s.clientID}}).visit)
	}
}

func mqttSessions(role string) (sessions []mqttSession) {
	for qos := uint8(1); qos <= 2; qos++ {
		for _, version := range []packet.Version{packet.V311, packet.V5} {
			sessions = append(sessions, mqttSession{
				kind: fmt.Sprintf("MQTT QoS %d %s", qos, role), clientID: fmt.Sprintf("%s-qos%d-v%d", role, qos, version), version: version, qos: qos,
			})
		}
	}
	return sessions
}

// StopPublishers has them send nothing new.
func (c *Crowd) StopPublishers() {
	c.stopping.Store(true)
}

// Settled is a [Goal]: every subscriber has subscribed, and every publisher has stopped and has all its answers.
func (c *Crowd) Settled() error {
	if c.waiting.Load() > 0 {
		return errors.New("a gRPC or MQTT client waits for an answer")
	}
	return nil
}

// Clients returns those that have been started.
func (c *Crowd) Clients() []*Client {
	return c.clients
}

// start has a client visit one node after another. Its first is its own, so that every node has some.
func (c *Crowd) start(client *Client, run func(*visit)) {
	node, rng := len(c.clients), rand.New(rand.NewPCG(c.seed, uint64(len(c.clients))))
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(rng.Int64N(int64(most-least)))
	}
	c.clients = append(c.clients, client)
	c.waiting.Add(1)
	settle := sync.OnceFunc(func() { c.waiting.Add(-1) })
	c.running.Go(func() {
		// A client that waits in vain waits longer the next time, or it could never get in on a very busy machine.
		const shortWait, longWait = time.Second, 8 * time.Second
		for wait := shortWait; c.ctx.Err() == nil; node += 1 + rng.IntN(len(c.nodes)-1) {
			ctx, leave := context.WithTimeout(c.ctx, between(5*wait, time.Minute))
			v := &visit{Client: client, Node: c.nodes[node%len(c.nodes)], crowd: c, ctx: ctx, settle: settle, patience: between(wait, 3*wait)}
			v.watchdog = time.AfterFunc(v.patience, leave)
			before := client.Messages()
			run(v)
			timedOut := !v.watchdog.Stop()
			leave()
			if client.Messages() > before {
				wait = max(wait/2, shortWait)
			} else if timedOut {
				wait = min(wait*2, longWait)
			}
			time.Sleep(between(10*time.Millisecond, 100*time.Millisecond))
		}
	})
}

// A visit is one connection of a client. Its context ends when the node has been of no use for too long.
type visit struct {
	*Client
	Node
	crowd  *Crowd
	ctx    context.Context
	settle func() // see [Crowd.Settled]

	patience time.Duration
	watchdog *time.Timer
}

// served notes that the node is of use. A heartbeat does not show that, since a node that is cut off sends them too.
func (v *visit) served() {
	v.watchdog.Reset(v.patience)
}

// incoming returns a channel of what next returns. It is closed when that fails, or the visit ends.
func incoming[T any](v *visit, next func() (T, error)) <-chan T {
	values := make(chan T)
	v.crowd.running.Go(func() {
		defer close(values)
		for value, err := next(); err == nil; value, err = next() {
			select {
			case values <- value:
			case <-v.ctx.Done():
				return
			}
		}
	})
	return values
}

// An outbox is a publisher's place in its numbers. Those after answered, through sent, are sent again on each visit.
type outbox struct {
	subject        string
	answered, sent int
}

// publish sends each new number in its time, and handles the answers, until either fails.
func publish[T any](v *visit, o *outbox, send func(number int, again bool) error, answers <-chan T, handle func(T) error) {
	var err error
	for number := o.answered + 1; number <= o.sent && err == nil; number++ {
		err = send(number, true)
	}
	for beat := time.After(UntilBeat()); err == nil; {
		select {
		case answer, ok := <-answers:
			if !ok {
				return
			}
			v.served()
			err = handle(answer)
		case <-beat:
			beat = time.After(UntilBeat())
			stopping := v.crowd.stopping.Load()
			if stopping && o.answered == o.sent {
				v.settle()
			}
			for i := 0; i < v.crowd.burst && err == nil && !stopping && o.sent-o.answered < mostUnanswered; i++ {
				o.sent++
				err = send(o.sent, false)
			}
		}
	}
}

// acknowledge records the answer to the oldest number that had none.
func (o *outbox) acknowledge(v *visit, seq uint64) {
	o.answered++
	v.Acknowledged(Message{Subject: o.subject, Number: o.answered, Seq: seq})
}
