package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/session"
)

// The steps of a shutdown are over by these times after it begins.
const (
	socketsBy  = 4 * time.Second
	requestsBy = 6 * time.Second
	exitBy     = 9 * time.Second
)

var (
	restarting = session.Ending{
		Status: protocol.CloseRestarting,
		Cause:  protocol.Errorf(protocol.Unavailable, "the server is stopping; retry shortly"),
	}
	outOfCluster = session.Ending{
		Status: protocol.CloseOverloaded,
		Cause:  protocol.Errorf(protocol.Unavailable, "this node is out of touch with its cluster; retry shortly, or on another node"),
	}
)

// A core is the part of a server that clients use: a store, its gateway and their sockets.
// A single node has one for life. A cluster's node ends its core whenever it loses touch,
// which fails every request at once like an open circuit breaker, and makes a new one when it has rejoined.
type core struct {
	server  *Server
	config  config.Config
	log     *slog.Logger
	store   *history.Store
	gateway *gateway.Gateway
	host    *session.Host
	conns   *netio.Group
	sinks   *bridge.Runner
	sources []*bridge.Reader

	caughtUp atomic.Bool
}

// newCore takes over store. A nil journal is that of a single node.
func (s *Server) newCore(store *history.Store, journal journal.Journal) (_ *core, err error) {
	c := &core{server: s, config: s.config, log: s.log, store: store}
	if journal == nil {
		c.gateway, err = gateway.OpenAlone(s.config, store, s.log)
	} else {
		c.gateway, err = gateway.Open(s.config, store, journal, s.log)
	}
	if err == nil {
		c.host = &session.Host{Node: s.node, Config: &s.config, Gateway: c.gateway, Limits: admit.NewLimits(&s.config.Limits, c.gateway.Users()), Verifier: s.verifier, Log: s.log}
		c.conns, err = netio.NewGroup(c.gateway.Counters, &c.host.Limits.Outbound)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	c.sinks = bridge.NewRunner(c.gateway, c.openSink, s.log)
	c.sources = c.newSources(s.address)
	return c, nil
}

// run catches up, and serves until ctx ends or the gateway fails.
// It then answers the publishes that it has accepted and closes its sockets and its store.
// If ctx has ended, it lets finishRequests wait for the HTTP requests under way.
func (s *core) run(ctx context.Context, finishRequests func(context.Context)) error {
	serving, fail := context.WithCancel(ctx)
	defer fail()
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	defer stopApplying()
	closed := make(chan error, 1)
	go func() {
		err := s.gateway.Run(applying)
		fail()
		<-applying.Done()
		closed <- errors.Join(err, s.store.Close())
	}()

	for !s.caughtUp.Load() && serving.Err() == nil {
		if s.gateway.Sync(serving) == nil {
			s.caughtUp.Store(true)
			s.log.Info("joined the cluster", "seq", s.gateway.Seq())
		}
	}
	var bridges sync.WaitGroup
	bridges.Go(func() { s.sinks.Run(serving) })
	for _, source := range s.sources {
		bridges.Go(func() { source.Run(serving) })
	}
	for serving.Err() == nil {
		select {
		case <-s.gateway.Revocations.Added():
			s.host.Limits.Registry.DismissRevoked()
			if err := s.gateway.Revocations.RevokeEarlyTokens(serving); err != nil && serving.Err() == nil {
				s.log.Warn("cannot revoke the tokens that are dated just after their user's revocation; repeat it", "error", err)
			}
		case <-s.server.verifier.KeyWithdrawn():
			s.host.Limits.Registry.DismissRevoked()
		case <-serving.Done():
		}
	}

	ending := restarting
	if ctx.Err() == nil && s.config.Cluster.Enabled() {
		ending = outOfCluster
	}
	s.host.Drain(ending)
	requests, cancel := context.WithTimeout(context.Background(), requestsBy)
	defer cancel()
	sockets, cancel := context.WithTimeout(requests, socketsBy)
	defer cancel()
	s.conns.Shutdown(sockets)
	if ctx.Err() != nil {
		finishRequests(requests)
	}
	bridges.Wait() // their last words need the journal
	stopApplying()
	return <-closed
}
