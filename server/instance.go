package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/httpapi"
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
		Status: wire.CloseRestarting,
		Cause:  fault.Errorf(fault.Unavailable, "the server is stopping; retry shortly"),
	}
	outOfCluster = session.Ending{
		Status: wire.CloseOverloaded,
		Cause:  fault.Errorf(fault.Unavailable, "this node is out of touch with its cluster; retry shortly, or on another node"),
	}
)

// An instance is the life of what clients use: a store, its gateway, their sessions and the bridges.
// A single node has one for good. A cluster's node ends its instance whenever it loses touch,
// which fails every request at once like an open circuit breaker, and makes a new one when it has rejoined.
type instance struct {
	httpapi.Backend
	bridges  *bridges
	caughtUp atomic.Bool

	following sync.Mutex // held while it follows the settings
	ended     bool       // its store is about to close
}

// newInstance takes over store. A nil journal is that of a single node.
func (s *Server) newInstance(store *history.Store, journal journal.Journal) (_ *instance, err error) {
	host := &session.Host{Node: s.node, Config: s.config, Verifier: s.verifier, Events: &s.events, Log: s.log}
	if journal == nil {
		host.Gateway, err = gateway.OpenAlone(s.config, store, s.log)
	} else {
		host.Gateway, err = gateway.Open(s.config, store, journal, s.log)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	s.events.EraseAll() // the store may be a peer's, which is past erasures that this node never saw
	host.Gateway.Erasures.Cleared = s.events.Erase
	host.Gateway.Rights.Use(s.rights)
	host.Limits = admit.NewLimits(s.config, host.Gateway.Users(), &host.Gateway.Usage.Meter)
	conns, err := netio.NewGroup(host.Gateway.Counters, &host.Limits.Outbound)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	bridges := newBridges(s.config, host.Gateway, s.address, s.log)
	return &instance{Backend: httpapi.Backend{Host: host, Store: store, Conns: conns, Sinks: bridges}, bridges: bridges}, nil
}

// run catches up, and serves until ctx ends or the gateway fails.
// It then answers the publishes that it has accepted and closes its sockets and its store.
// If ctx has ended, it lets finishRequests wait for the HTTP requests under way.
func (in *instance) run(ctx context.Context, finishRequests func(context.Context)) error {
	serving, fail := context.WithCancel(ctx)
	defer fail()
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	defer stopApplying()
	closed := make(chan error, 1)
	go func() {
		err := in.Gateway.Run(applying)
		fail()
		<-applying.Done()
		closed <- errors.Join(err, in.Store.Close())
	}()

	in.followSettings(serving) // a reload may have come while it was being made
	for !in.caughtUp.Load() && serving.Err() == nil {
		if in.Gateway.Sync(serving) == nil && in.Gateway.Erasures.Finish(serving) == nil {
			in.caughtUp.Store(true)
			in.Log.Info("joined the cluster", "seq", in.Gateway.Seq())
		}
	}
	var bridges sync.WaitGroup
	in.bridges.start(serving, &bridges)
	in.enforceRevocations(serving)

	ending := restarting
	if ctx.Err() == nil && in.Config.Load().Cluster.Enabled() {
		ending = outOfCluster
	}
	in.Drain(ending)
	requests, cancel := context.WithTimeout(context.Background(), requestsBy)
	defer cancel()
	sockets, cancel := context.WithTimeout(requests, socketsBy)
	defer cancel()
	in.Conns.Shutdown(sockets)
	if ctx.Err() != nil {
		finishRequests(requests)
	}
	bridges.Wait() // their last words need the journal
	in.following.Lock()
	in.ended = true
	in.following.Unlock()
	stopApplying()
	return <-closed
}

// followSettings brings the gateway and the bridges up to date with the server's settings, unless the instance has ended.
func (in *instance) followSettings(ctx context.Context) {
	in.following.Lock()
	defer in.following.Unlock()
	if !in.ended {
		in.bridges.followSettings()
		in.Gateway.FollowSettings(ctx)
	}
}

// enforceRevocations closes the sessions whose tokens are revoked, or lose their key, until ctx ends.
func (in *instance) enforceRevocations(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-in.Gateway.Revocations.Added():
			in.Limits.Registry.DismissRevoked()
			if err := in.Gateway.Revocations.RevokeEarlyTokens(ctx); err != nil && ctx.Err() == nil {
				in.Log.Warn("cannot revoke the tokens that are dated just after their user's revocation; repeat it", "error", err)
			}
		case <-in.Verifier.KeyWithdrawn():
			in.Limits.Registry.DismissRevoked()
		case <-ctx.Done():
		}
	}
}
