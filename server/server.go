// Package server wires a node together: it starts and stops the store, the gateway and the listeners, and reports their metrics.
package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/gateway/rights"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/machine"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server/admit"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/bridge"
	"github.com/tidegate/tidegate/server/grpcapi"
	"github.com/tidegate/tidegate/server/httpapi"
	"github.com/tidegate/tidegate/server/mqtt"
	"github.com/tidegate/tidegate/server/netio"
	"github.com/tidegate/tidegate/server/recent"
	"github.com/tidegate/tidegate/server/session"
	"github.com/tidegate/tidegate/server/users"
	"github.com/tidegate/tidegate/server/wsframe"
)

// A Server is one node.
type Server struct {
	config   *config.Live
	log      *slog.Logger
	node     string
	address  string // as its peers list it
	listener net.Listener
	sockets  *admit.Pool // those that any port has accepted
	tls      *tls.Config // nil for plain HTTP
	verifier *auth.Verifier
	rights   rights.Options // zero without auth.authorize_url
	metrics  *prometheus.Registry
	health   *watcher
	routes   *echo.Echo
	handler  http.Handler             // gRPC, and the routes for all else
	member   *cluster.Member          // nil on a single node
	instance atomic.Pointer[instance] // nil until the node has first joined its cluster

	reloader reloader
	users    *users.Directory
	events   recent.Log

	mqtt      *mqtt.Listener
	mqttPorts mqttPorts
}

// Open binds the address and, on a single node, opens the store. [Server.Serve] must follow, to release them.
func Open(cfg config.Config, log *slog.Logger) (*Server, error) {
	if err := machine.CheckFiles(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w; choose another with --data-dir", err)
	}
	return open(cfg, log, vfs.Default)
}

func open(cfg config.Config, log *slog.Logger, disk vfs.FS) (_ *Server, err error) {
	given := cfg
	fitToFiles(&cfg)
	sockets, _ := machine.AcceptedFiles(false)
	s := &Server{config: config.NewLive(cfg), sockets: admit.NewPool(sockets), log: log, node: strings.ToLower(rand.Text()[:8])}
	s.registerMetrics()
	s.health = newWatcher(s, disk)
	s.reloader.init(s, given)
	if err := s.sockets.SetAside(dialledFiles(&cfg)); err != nil {
		return nil, err
	}
	if s.tls, err = tlsConfig(cfg.TLS, log); err != nil {
		return nil, err
	}
	if err := bridge.CheckPasswords(cfg.Bridges); err != nil {
		return nil, err
	}
	if s.verifier, err = auth.New(cfg.Auth, cfg.DataDir); err != nil {
		return nil, err
	}
	if s.rights, err = rightsOptions(&cfg, log); err != nil {
		return nil, err
	}
	s.mqtt = mqtt.NewListener(mqtt.Options{Backend: s.mqttBackend, Config: s.config, Metrics: s.metrics, Log: log})
	s.users = &users.Directory{Host: s.instanceHost, Member: func() *cluster.Member { return s.member }, Nodes: s.Nodes}
	options := httpapi.Options{Node: s, MQTT: s.mqtt, Users: s.users, Config: s.config, Verifier: s.verifier, Metrics: s.metrics, OpenAPI: openAPI(), Log: log}
	s.routes = httpapi.New(options)
	s.handler = grpcapi.New(grpcapi.Options{Host: s.host, Identify: httpapi.Identify(options), Config: s.config, Metrics: s.metrics, Log: log}, s.routes)
	if s.listener, err = netio.Listen(context.Background(), cfg.Listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.listener = s.sockets.Listener(s.listener, log)
	s.address = listedAddress(s.Addr())
	switch err = s.listenMQTT(); {
	case err != nil:
	case cfg.Cluster.Enabled():
		s.member, err = cluster.Connect(cfg, cluster.Self{Describe: s.describe, Keys: s.verifier.Fingerprints(), Answers: s.answers()}, log)
	default:
		err = s.openAlone(disk)
	}
	if err != nil {
		s.mqttPorts.close()
		return nil, errors.Join(err, s.listener.Close())
	}
	return s, nil
}

func (s *Server) openAlone(disk vfs.FS) error {
	store, err := history.Open(disk, s.config.Load().StoreDir(), s.log)
	if err != nil {
		return err
	}
	in, err := s.newInstance(store, nil)
	if err == nil {
		in.caughtUp.Store(true)
		s.instance.Store(in)
	}
	return err
}

// Backend implements [httpapi.Node].
func (s *Server) Backend() (backend *httpapi.Backend, unready error) {
	backend, unready = s.instanceBackend()
	if s.member != nil && s.member.Unverified() {
		unready = fault.Errorf(fault.Unavailable, "this node has not verified that every NATS server of its stream has sync_interval: always; its log says which, and what to do")
	}
	return backend, unready
}

func (s *Server) host() (*session.Host, error) {
	backend, err := s.Backend()
	if err != nil {
		return nil, err
	}
	return backend.Host, nil
}

// instanceBackend leaves s.member alone, so the member may call it while it is being set.
func (s *Server) instanceBackend() (backend *httpapi.Backend, unready error) {
	in := s.instance.Load()
	if in != nil {
		backend = &in.Backend
	}
	switch {
	case in == nil || !in.caughtUp.Load():
		unready = outOfCluster.Cause
	case in.Ending() != nil:
		unready = in.Ending().Cause
	}
	return backend, unready
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr {
	return s.listener.Addr()
}

var self = &grant.Caller{User: "tidegate", Grant: grant.Grant{Admin: true}}

// Publish publishes from inside the process, with every permission.
func (s *Server) Publish(ctx context.Context, drafts ...message.Draft) error {
	backend, err := s.Backend()
	if err == nil {
		_, err = backend.Gateway.Publisher.Publish(ctx, self, drafts, func() {})
	}
	return err
}

// Serve runs until ctx ends or a part fails. It then fails readiness, finishes the
// publishes that it has accepted, closes sockets with 1012, and returns within ten seconds.
func (s *Server) Serve(ctx context.Context) error {
	cfg := s.config.Load() // what is taken from it here needs a restart
	web := &http.Server{
		Handler:           s.handler,
		ReadHeaderTimeout: cfg.Limits.HeaderTimeout,
		ReadTimeout:       cfg.Limits.BodyTimeout,
		WriteTimeout:      2 * cfg.Limits.BodyTimeout, // an event stream renews it with each write
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    int(cfg.Auth.TokenBytes) + 32<<10, // the rest is for cookies
		TLSConfig:         s.tls,
		ErrorLog:          stdlog.New(newHTTPLog(s.log), "", 0),
	}
	grpcapi.Configure(web, cfg.Heartbeat)
	s.sockets.Guard(web)
	web.Handler = wsframe.WithHandshakeStack(web.Handler)
	_ = os.RemoveAll(cfg.BackupDir()) // a crash may have left it, and its links hold on to deleted tables

	var fetchingKeys sync.WaitGroup
	defer fetchingKeys.Wait()
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	fetchingKeys.Go(func() { s.verifier.Run(ctx, s.log) })
	defer s.health.start(ctx)()
	served := make(chan error, 1)
	go func() {
		defer fail()
		if s.tls != nil {
			served <- web.ServeTLS(netio.BeneathTLS(s.listener), "", "")
		} else {
			served <- web.Serve(s.listener)
		}
	}()

	defer s.serveMQTT()()

	// The listener stays open while the sockets close, so that a load balancer sees readiness fail.
	finishRequests := func(ctx context.Context) { _ = web.Shutdown(ctx) }
	ran := make(chan error, 1)
	go func() {
		defer fail()
		if s.member == nil {
			ran <- s.instance.Load().run(ctx, finishRequests)
		} else {
			ran <- s.stayInCluster(ctx, finishRequests)
		}
	}()

	<-ctx.Done()
	s.reloader.stopping.Store(true)
	var err error
	select {
	case err = <-ran:
	case <-time.After(exitBy):
		s.log.Warn("the store is still busy; leaving it, as all that was acknowledged is durable")
	}
	_ = web.Close()
	if failure := <-served; !errors.Is(failure, http.ErrServerClosed) {
		err = errors.Join(err, failure)
	}
	return err
}

// stayInCluster joins, and joins again after each interruption, until ctx ends or the cluster refuses the node.
func (s *Server) stayInCluster(ctx context.Context, finishRequests func(context.Context)) error {
	defer s.member.Close()
	for {
		store, journal, err := s.member.Join(ctx)
		if err != nil && ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot join the cluster: %w", err)
		}
		in, err := s.newInstance(store, journal)
		if err != nil {
			return err
		}

		s.instance.Store(in)
		if err = in.run(ctx, finishRequests); ctx.Err() != nil {
			return err
		}
		s.log.Error("out of the cluster: clients are released, and requests fail until this node has rejoined", "reason", err)
		if in.caughtUp.Load() {
			continue
		}
		select {
		case <-time.After(2 * time.Second): // or a node that cannot catch up would spin
		case <-ctx.Done():
			return nil
		}
	}
}
