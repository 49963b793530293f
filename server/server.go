// Package server wires a node together: the store, the gateway, the sockets and the HTTP routes.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/auth"
	"github.com/tidegate/tidegate/server/socket"
)

// The steps of a shutdown end at these times after its start.
const (
	socketsBy  = 4 * time.Second
	requestsBy = 6 * time.Second
	storeBy    = 9 * time.Second
)

// A Server is one node.
type Server struct {
	config   config.Config
	log      *slog.Logger
	listener net.Listener
	verifier *auth.Verifier
	store    *history.Store
	gateway  *gateway.Gateway
	hub      *socket.Hub
	stopping chan struct{} // closed when the shutdown begins
}

// Open binds the address and opens the store. [Server.Serve] must follow, to release them.
func Open(cfg config.Config, log *slog.Logger) (*Server, error) {
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w; choose another with --data-dir", err)
	}
	return open(cfg, log, vfs.Default)
}

func open(cfg config.Config, log *slog.Logger, disk vfs.FS) (_ *Server, err error) {
	s := &Server{config: cfg, log: log, stopping: make(chan struct{})}
	if s.verifier, err = auth.New(cfg.Auth, cfg.DataDir); err != nil {
		return nil, err
	}
	// Heartbeats find dead peers, so TCP need not.
	if s.listener, err = (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", cfg.Listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if s.store, err = history.Open(disk, filepath.Join(cfg.DataDir, "store"), log); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	if s.gateway, err = gateway.Open(cfg, s.store, gateway.NewLocalJournal()); err == nil {
		s.hub, err = socket.NewHub(cfg, s.gateway, s.verifier, log)
	}
	if err != nil {
		return nil, errors.Join(err, s.store.Close(), s.listener.Close())
	}
	return s, nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr {
	return s.listener.Addr()
}

var self = &grant.Caller{User: "tidegate", Grant: grant.Grant{Admin: true}}

// Publish publishes from inside the process, with every permission.
func (s *Server) Publish(ctx context.Context, drafts ...protocol.Draft) error {
	_, err := s.gateway.Publish(ctx, self, drafts)
	return err
}

// Serve runs until ctx ends or a part fails. It then fails readiness, finishes the
// publishes that it has accepted, closes sockets with 1012, and returns within ten seconds.
func (s *Server) Serve(ctx context.Context) error {
	web := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateNew {
				socket.LimitUnsent(c)
			}
		},
	}
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	defer stopApplying()
	served, applied := make(chan error, 1), make(chan error, 1)
	go func() {
		defer fail()
		served <- web.Serve(s.listener)
	}()
	go func() {
		err := s.gateway.Run(applying)
		fail()
		<-applying.Done()
		applied <- errors.Join(err, s.store.Close())
	}()

	<-ctx.Done()
	giveUp := time.NewTimer(storeBy)
	defer giveUp.Stop()
	s.drain(web)
	stopApplying()

	err := <-served
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	select {
	case storeErr := <-applied:
		return errors.Join(err, storeErr)
	case <-giveUp.C:
		s.log.Warn("the store is still busy; leaving it, as all that was acknowledged is on disk")
		return err
	}
}

// drain ends every connection. The listener stays open while the sockets close, so
// that a load balancer sees readiness fail.
func (s *Server) drain(web *http.Server) {
	close(s.stopping)
	requests, cancel := context.WithTimeout(context.Background(), requestsBy)
	defer cancel()
	sockets, cancel := context.WithTimeout(requests, socketsBy)
	defer cancel()

	s.hub.Shutdown(sockets)
	if web.Shutdown(requests) != nil {
		_ = web.Close()
	}
}
