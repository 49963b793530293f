//go:build unix

package processtest

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

type obj = testkit.JSON

const secret = "a secret for tests, 32 bytes or more"

var (
	// impatient is for tests that wait until a node gives up, and patient for those in which it must not.
	// An impatient node also gives up over one lost consumer and one lost request, as when NATS has just come back.
	impatient = rig.Settings{"cluster.timeout": "3s"}
	patient   = rig.Settings{"cluster.timeout": patience.String()}

	shortStream = rig.Settings{"cluster.max_bytes": "4MiB", "limits.batch_bytes": "1MiB"}
)

// A cluster is the nodes of one test, and the NATS servers that they use.
type cluster struct {
	t        *testing.T
	rig      *rig.Rig
	nats     rig.NATS
	name     string
	settings rig.Settings
}

var clusters atomic.Int64

// newCluster returns a cluster without nodes on the shared NATS servers, and makes the test parallel.
func newCluster(t *testing.T, settings ...rig.Settings) *cluster {
	t.Helper()
	c := newRig(t, settings)
	var err error
	c.nats, err = sharedNATS()
	must(t, err)
	return c
}

// newClusterOn is newCluster with NATS servers that the test may harm.
func newClusterOn(t *testing.T, options rig.NATSOptions, settings ...rig.Settings) *cluster {
	t.Helper()
	c := newRig(t, settings)
	if options.Alone {
		c.settings["cluster.replicas"] = 1
	}
	var err error
	c.nats, err = c.rig.StartNATS(patiently(t), options)
	must(t, err)
	return c
}

func newRig(t *testing.T, settings []rig.Settings) *cluster {
	t.Helper()
	t.Parallel()
	built, err := programs()
	must(t, err)
	c := &cluster{t: t, rig: rig.New(built, t.TempDir()), name: fmt.Sprint("test", clusters.Add(1))}
	c.settings = merged(rig.Settings{"auth.secret": secret, "cluster.name": c.name, "cluster.max_bytes": "128MiB"}, settings)
	t.Cleanup(func() {
		c.rig.Close()
		if races := c.rig.Races(); races != "" {
			t.Errorf("a node has a data race:\n%s", races)
		}
		if t.Failed() {
			t.Logf("the logs end:\n%s", c.rig.Logs(40))
		}
	})
	return c
}

func merged(base rig.Settings, changes []rig.Settings) rig.Settings {
	all := maps.Clone(base)
	for _, change := range changes {
		maps.Copy(all, change)
	}
	return all
}

// add returns a node that is not yet started.
func (c *cluster) add(settings ...rig.Settings) *node {
	c.t.Helper()
	all := merged(c.settings, settings)
	added, err := c.rig.AddNode(c.nats, all)
	must(c.t, err)
	api := testkit.API{T: c.t, URL: added.URL, Token: token(c.t, "root", obj{"admin": true}), Rejoins: all["cluster.timeout"] == impatient["cluster.timeout"]}
	return &node{Node: added, API: api, t: c.t}
}

// join returns a new node once it is ready.
func (c *cluster) join(settings ...rig.Settings) *node {
	c.t.Helper()
	n := c.add(settings...)
	start(n)
	return n
}

// three starts three new nodes at once, and returns them when they are ready.
func (c *cluster) three() (_, _, _ *node) {
	c.t.Helper()
	x, y, z := c.add(), c.add(), c.add()
	start(x, y, z)
	return x, y, z
}

// jetStream connects to NATS as an operator would.
func (c *cluster) jetStream() jetstream.JetStream {
	c.t.Helper()
	conn, err := nats.Connect(c.nats.URLs()[0], nats.Timeout(patience))
	must(c.t, err)
	c.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(c.t, err)
	return js
}

func (c *cluster) stream() jetstream.Stream {
	c.t.Helper()
	stream, err := c.jetStream().Stream(patiently(c.t), c.name)
	must(c.t, err)
	return stream
}

// outrun fills a shortStream until it has dropped all that it holds now, while the given
// nodes keep up. The filling leaves no trace in their history or snapshots.
func (c *cluster) outrun(nodes ...*node) {
	c.t.Helper()
	stream := c.stream()
	last := stream.CachedInfo().State.LastSeq
	eventually(c.t, "the stream has moved on", func() bool {
		nodes[0].Batch(obj{"subject": "/filling", "data": strings.Repeat("x", 400<<10), "qos": "standard", "retained": false})
		for _, n := range nodes {
			n.cursor()
		}
		info, err := stream.Info(patiently(c.t))
		must(c.t, err)
		return info.State.FirstSeq > last+1
	})
}

func (c *cluster) deleteStream() {
	c.t.Helper()
	must(c.t, c.jetStream().DeleteStream(patiently(c.t), c.name))
}

func (c *cluster) leader() *rig.Server {
	c.t.Helper()
	leader, err := c.nats.Leader(patiently(c.t), c.name)
	must(c.t, err)
	return leader
}

func token(t *testing.T, user string, permissions obj) string {
	t.Helper()
	signed, err := rig.Token(secret, user, permissions)
	must(t, err)
	return signed
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// boot starts Kafka or RabbitMQ and waits until it listens. Their starts are bound by the processor
// rather than by timeouts, so beside other tests on a busy machine they can outlast patience.
func boot(t *testing.T, b *rig.Broker) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	must(t, b.Start())
	must(t, b.AwaitReady(ctx))
}

// eventually is [testkit.Eventually] with more patience, and fewer calls of a condition that asks another process.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
