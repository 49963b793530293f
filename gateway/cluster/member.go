// Package cluster is the journal of a node that has peers: one replicated NATS JetStream
// stream, all of which every node applies to a store of its own. Consensus and
// replication are JetStream's. What is here makes sure that a node applies each entry
// once, and stops rather than skip one.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// requestTimeout is how long NATS has to answer before the request is made again.
const requestTimeout = 2 * time.Second

// Self is what a member needs to know of the node that it runs in.
type Self struct {
	Describe func() wire.Node // the member adds the seq, the lag and whether it has diverged
	Keys     []string         // fingerprints of its auth keys

	// CountWorkers returns how many workers each of the named consumers has on the node.
	CountWorkers func(names []string) []int
}

// A Member is a node's tie to its cluster, for as long as the process runs.
// The node's store and journal come from [Member.Join], anew after each interruption.
type Member struct {
	config  config.Config
	self    Self
	address string
	log     *slog.Logger
	conn    *nats.Conn
	js      jetstream.JetStream
	started time.Time

	resetting bool // it belongs to [Reset], and not to a node

	unverified      atomic.Bool
	capacity        capacity
	rememberWarning rate.Sometimes

	peers peers
	donor donor
	quit  context.CancelFunc
	tasks sync.WaitGroup

	state      atomic.Pointer[history.State] // of the store, as last opened or applied
	journal    atomic.Pointer[streamJournal] // the latest; nil until the node has first joined
	clockWrong atomic.Bool
	lag        atomic.Uint64
	gap        atomic.Bool // the last journal ended at a gap in the stream
}

// Connect starts to reach NATS and to announce the node, and keeps at both until [Member.Close].
func Connect(cfg config.Config, self Self, log *slog.Logger) (*Member, error) {
	m := &Member{config: cfg, self: self, address: self.Describe().Address, log: log, rememberWarning: rate.Sometimes{Interval: time.Minute}}
	if err := m.dial(); err != nil {
		return nil, err
	}
	_, donorErr := m.conn.Subscribe(m.subject("checkpoint", self.Describe().Node), m.donate)
	_, clockErr := m.conn.Subscribe(m.subject("clock"), m.tellTime)
	_, workersErr := m.conn.Subscribe(m.subject("workers", self.Describe().Node), m.tellWorkers)
	if err := errors.Join(donorErr, clockErr, workersErr); err != nil {
		m.conn.Close()
		return nil, err
	}

	var ctx context.Context
	ctx, m.quit = context.WithCancel(context.Background())
	m.tasks.Go(func() {
		for wait.Sleep(ctx, announceInterval) {
			m.announce()
			m.donor.expire(time.Now().Add(-offerLife))
		}
	})
	return m, nil
}

// dial tries each server once, and succeeds even if none answers.
func (m *Member) dial() (err error) {
	m.started = time.Now()
	m.state.Store(&history.State{Level: member.First})
	if m.conn, err = nats.Connect(strings.Join(m.config.Cluster.NATSURLs, ","), m.natsOptions()...); err != nil {
		return fmt.Errorf("connect to NATS: %w; check the cluster.nats_* settings", err)
	}
	if m.js, err = jetstream.New(m.conn, jetstream.WithDefaultTimeout(requestTimeout)); err == nil {
		_, err = m.conn.Subscribe(m.subject("nodes"), m.hear)
	}
	if err != nil {
		m.conn.Close()
	}
	return err
}

func (m *Member) natsOptions() []nats.Option {
	c := m.config.Cluster
	options := []nats.Option{
		nats.Name("tidegate " + m.self.Describe().Address),
		nats.NoEcho(), // a node is not its own peer
		nats.RetryOnFailedConnect(true),
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectBufSize(-1), // a send fails rather than turn up minutes later
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2), // leaves a frozen server well within the timeout
		nats.FlusherTimeout(requestTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				m.log.Warn("lost the connection to a NATS server", "error", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { m.log.Warn("NATS", "error", err) }),
		nats.UserInfo(c.NATSUser, c.NATSPassword),
		nats.Token(c.NATSToken),
	}
	if c.NATSCredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.NATSCredentialsFile))
	}
	if c.NATSCAFile != "" {
		options = append(options, nats.RootCAs(c.NATSCAFile))
	}
	if c.NATSCertFile != "" {
		options = append(options, nats.ClientCert(c.NATSCertFile, c.NATSKeyFile))
	}
	return options
}

// Close leaves the cluster.
func (m *Member) Close() {
	m.quit()
	m.tasks.Wait()
	m.conn.Close()
	m.donor.close()
}

// subject returns a NATS subject of this cluster.
func (m *Member) subject(tokens ...string) string {
	return m.config.Cluster.Name + "." + strings.Join(tokens, ".")
}

// A refusal is a reason not to join that waiting cannot cure. The node stops, with its store as it was.
type refusal struct{ error }

func refuse(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...)}
}

func refused(err error) bool {
	return errors.As(err, new(refusal))
}
