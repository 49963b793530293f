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
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/wait"
	"github.com/tidegate/tidegate/internal/wire"
)

// Self is what a member needs to know of the node that it runs in.
type Self struct {
	Describe func() wire.Node // the member adds the seq, the lag and whether it has diverged
	Keys     []string         // fingerprints of its auth keys, until [Member.Declare] gives others

	// Answers are what peers may [Ask] the node, by topic, which is one word. Each function takes one question at a
	// time, also while the node is not ready. It returns an error, or a value whose JSON is within 2 MiB.
	Answers map[string]func(question []byte) any
}

// A Member is a node's tie to its cluster, for as long as the process runs.
// The node's store and journal come from [Member.Join], anew after each interruption.
type Member struct {
	*connection
	self      Self
	address   string
	started   time.Time
	resetting bool // it belongs to [Reset], and not to a node

	streams  streamAdmin
	replicas replicaChecker
	peers    peers
	clocks   timekeeper
	donor    donor
	obstacle atomic.Pointer[string] // why [Member.Join] waits, while it does

	declared atomic.Pointer[declaration]

	quit  context.CancelFunc
	tasks sync.WaitGroup

	// What the journals leave for the member.
	state   atomic.Pointer[history.State] // of the store, as last opened or applied
	journal atomic.Pointer[streamJournal] // the latest; nil until the node has first joined
	opened  atomic.Bool                   // the store has been, so state says whether there is data
	lag     atomic.Uint64
	gap     atomic.Bool // the last journal ended at a gap in the stream
}

// Connect starts to reach NATS and to announce the node, and keeps at both until [Member.Close].
func Connect(cfg config.Config, self Self, log *slog.Logger) (*Member, error) {
	m := &Member{self: self}
	if err := m.start(cfg, log); err != nil {
		return nil, err
	}
	_, donorErr := m.conn.Subscribe(m.subject("checkpoint", self.Describe().Node), m.donor.answer)
	_, clockErr := m.conn.Subscribe(m.subject("clock"), tellTime)
	_, erasureErr := m.conn.Subscribe(m.subject("erasure", self.Describe().Node), m.tellErasure)
	if err := errors.Join(donorErr, clockErr, erasureErr, m.answerPeers(self.Describe().Node, self.Answers)); err != nil {
		m.close()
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

// start connects the member's parts to NATS, and listens for its peers.
func (m *Member) start(cfg config.Config, log *slog.Logger) (err error) {
	m.address, m.started = m.self.Describe().Address, time.Now()
	m.state.Store(&history.State{Level: member.First})
	m.Declare(&cfg, m.self.Keys)
	if m.connection, err = dial(cfg, m.address, log); err != nil {
		return err
	}
	m.streams = streamAdmin{connection: m.connection}
	m.replicas = replicaChecker{connection: m.connection, streams: &m.streams, rememberWarning: rate.Sometimes{Interval: time.Minute}}
	m.peers = peers{connection: m.connection, byNode: make(map[string]announcement)}
	m.clocks = timekeeper{connection: m.connection, peers: &m.peers}
	m.donor = donor{dir: filepath.Join(cfg.DataDir, "checkpoints")}
	if _, err = m.conn.Subscribe(m.subject("nodes"), m.hear); err != nil {
		m.close()
	}
	return err
}

// Unverified reports whether the node stays out of the cluster because it does not know that every replica syncs.
func (m *Member) Unverified() bool {
	return m.replicas.unverified.Load()
}

// Close leaves the cluster.
func (m *Member) Close() {
	m.quit()
	m.tasks.Wait()
	m.close()
	m.donor.close()
}

// A refusal is a reason not to join that waiting cannot cure. The node stops, with its store as it was.
type refusal struct{ error }

func refuse(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...)}
}

func refused(err error) bool {
	return errors.As(err, new(refusal))
}
