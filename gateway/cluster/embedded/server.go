// Package embedded runs a NATS server inside a node, so that a cluster needs no other program.
//
// The servers of all nodes connect to each other, and those of the voters run JetStream.
// A server has one port, for peers that know the secret. Its own node reaches it in memory.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/config"
)

const (
	account              = server.DEFAULT_GLOBAL_ACCOUNT
	nodeUser, systemUser = "node", "system"

	startWithin = 10 * time.Second // for the port; reading the replica comes before, and takes what it takes
)

// A Server is a node's own NATS server.
type Server struct {
	nats    *server.Server
	config  config.Cluster
	log     *logger
	replica *replica // nil unless the node votes

	quit  context.CancelFunc
	tasks sync.WaitGroup
}

// Start opens the port and begins to call the peers. It does not wait for them. A voter keeps its replica in dir.
func Start(c config.Cluster, dir string, log *slog.Logger) (_ *Server, err error) {
	options, err := natsOptions(c)
	if err != nil {
		return nil, err
	}
	ctx, quit := context.WithCancel(context.Background())
	s := &Server{config: c, log: newLogger(log), quit: quit}
	defer func() {
		if err != nil {
			s.stop()
		}
	}()
	if c.Votes() {
		if s.replica, err = openReplica(dir, c.Address()); err != nil {
			return nil, fmt.Errorf("open the stream's replica in %s: %w", dir, err)
		}
		options.JetStream, options.StoreDir = true, dir
	}
	setElectionTimeout(c.ElectionTimeout)
	if s.nats, err = server.NewServer(options); err != nil {
		return nil, fmt.Errorf("set up NATS: %w", err)
	}
	s.nats.SetLogger(s.log, false, false)
	if err := s.listen(); err != nil {
		return nil, err
	}
	if c.Votes() {
		s.tasks.Go(func() { s.dropReplacedVoters(ctx) })
	}
	log.Info("listening for the cluster's nodes", "address", c.Listen, "votes", c.Votes())
	return s, nil
}

func natsOptions(c config.Cluster) (*server.Options, error) {
	secure, err := peerTLS(c.Secret, c.Name)
	if err != nil {
		return nil, err
	}
	host, portText, _ := net.SplitHostPort(c.Listen)
	port, _ := strconv.Atoi(portText)
	var routes []*url.URL
	for _, peer := range c.Peers { // with the node itself, since NATS takes their number for that of the voters
		routes = append(routes, &url.URL{Scheme: "nats", Host: peer})
	}
	system := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
	return &server.Options{
		ServerName:    c.Address(),
		NoSigs:        true,
		DontListen:    true,
		Accounts:      []*server.Account{system},
		SystemAccount: system.Name,
		Users:         []*server.User{{Username: nodeUser}, {Username: systemUser, Account: system}},
		MaxPayload:    32 << 20, // all that JetStream can store
		MaxPending:    256 << 20,

		SyncAlways:         true,
		JetStreamMaxMemory: 1 << 30, // which only consumers use, a few bytes each
		JetStreamMaxStore:  1 << 60, // cluster.max_bytes bounds the stream, and the node watches its disk

		Routes: routes,
		Cluster: server.ClusterOpts{
			Name: c.Name, Host: host, Port: port, Advertise: c.Address(),
			TLSConfig:    secure,
			PoolSize:     1,
			PingInterval: c.ElectionTimeout, MaxPingsOut: 4,
			// Nodes that do not vote learn of each other from the voters. They call again for an hour if they lose touch.
			ConnectRetries: 3600,
		},
	}, nil
}

func (s *Server) listen() error {
	s.nats.Start()
	if err := s.log.fatal(); err != nil {
		return err
	}
	// NATS opens the peers' port only after one for clients, and this server has none. StartRouting
	// takes the place of the call that Start has left waiting for it.
	ready := make(chan struct{})
	close(ready)
	s.nats.StartRouting(ready)
	if err := s.log.fatal(); err != nil {
		return fmt.Errorf("%w; choose another address with cluster.listen", err)
	}
	if !s.nats.ReadyForConnections(startWithin) {
		return errors.New("NATS has not opened cluster.listen")
	}
	return nil
}

// Connect is the option with which the node's client reaches the server.
func (s *Server) Connect(options *nats.Options) error {
	options.InProcessServer, options.User = s.nats, nodeUser
	return nil
}

// Failure returns why the server has given up its work for good, or nil.
func (s *Server) Failure() error {
	if err := s.log.fatal(); err != nil {
		return err
	}
	if !s.nats.Running() || s.config.Votes() && !s.nats.JetStreamEnabled() {
		return errors.New("this node's NATS has stopped storing the stream, as it does when the disk is full or fails; the log says why")
	}
	return nil
}

// CheckPeers returns an error, with the likely causes, if the server reaches too few others to make a majority.
func (s *Server) CheckPeers() error {
	reached, needed := s.nats.NumRemotes(), len(s.config.Peers)/2+1
	if s.config.Votes() {
		needed--
	}
	if reached < needed {
		return fmt.Errorf("this node reaches %d of the others; check that cluster.peers run and can be reached, with the same cluster.secret and cluster.name", reached)
	}
	return nil
}

// Close hands over what the server leads, and stops it.
func (s *Server) Close() {
	s.handOver()
	s.stop()
}

func (s *Server) stop() {
	s.quit()
	s.tasks.Wait()
	s.nats.Shutdown()
	if s.replica != nil {
		_ = s.replica.lock.Close() // the end of the process frees it too
	}
}
